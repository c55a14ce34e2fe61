// What "rdma resource show" would print. Every test asks, and under the sanitizers starting a program for it
// would take longer than many a test.
#include <fmt/core.h>
#include <rdma/rdma_netlink.h>

#include <system_error>

#include "backends/rdma-core/netlink.hpp"
#include "guest.hpp"

namespace krping::test::guest {

std::string resources() {
  using rdma_core::Attributes;
  std::string text;
  rdma_core::NetlinkRequest request(NETLINK_RDMA, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET),
                                    NLM_F_DUMP);
  const int error = request.send([&](const nlmsghdr& reply) {
    const Attributes device(reply);
    const Attributes summary(device[RDMA_NLDEV_ATTR_RES_SUMMARY]);
    if (summary.all.empty()) throw std::runtime_error("the kernel counted no resources");
    text += device.text(RDMA_NLDEV_ATTR_DEV_NAME);
    for (const nlattr* nest : summary.all) {
      if (nla_type(nest) != RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY) continue;
      const Attributes entry(nest);
      text += fmt::format(" {} {}", entry.text(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME),
                          nla_get_u64(entry[RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR]));
    }
    text += "\n";
  });
  if (error != 0) throw std::system_error(error, std::generic_category(), "ask for resources");
  return text;
}

}  // namespace krping::test::guest
