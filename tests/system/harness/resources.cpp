// What "rdma resource show" would print. Every test asks, and under the sanitizers starting a program for it
// would take longer than many a test.
#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include <map>
#include <memory>
#include <vector>

#include "guest.hpp"

namespace krping::test::guest {
namespace {

using Attributes = std::multimap<int, const nlattr*>;

int collect(const nlattr* attribute, void* attributes) {
  static_cast<Attributes*>(attributes)->emplace(mnl_attr_get_type(attribute), attribute);
  return MNL_CB_OK;
}

Attributes within(const nlattr* nest) {
  Attributes found;
  mnl_attr_parse_nested(nest, collect, &found);
  return found;
}

const nlattr* one(const Attributes& attributes, int type) {
  if (!attributes.contains(type))
    throw std::runtime_error(fmt::format("the kernel sent no attribute {}", type));
  return attributes.find(type)->second;
}

int describeDevice(const nlmsghdr* message, void* text) {
  Attributes device;
  mnl_attr_parse(message, 0, collect, &device);
  std::string line = mnl_attr_get_str(one(device, RDMA_NLDEV_ATTR_DEV_NAME));
  for (const auto& [type, nest] : within(one(device, RDMA_NLDEV_ATTR_RES_SUMMARY))) {
    if (type != RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY) continue;
    const Attributes entry = within(nest);
    line += fmt::format(" {} {}", mnl_attr_get_str(one(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME)),
                        mnl_attr_get_u64(one(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR)));
  }
  *static_cast<std::string*>(text) += line + "\n";
  return MNL_CB_OK;
}

}  // namespace

std::string resources() {
  const std::unique_ptr<mnl_socket, decltype(&mnl_socket_close)> netlink(mnl_socket_open(NETLINK_RDMA),
                                                                         mnl_socket_close);
  check(netlink ? 0 : -1, "open netlink");
  const nlmsghdr request{.nlmsg_len = sizeof request,
                         .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET),
                         .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
  check(mnl_socket_sendto(netlink.get(), &request, sizeof request), "ask for resources");

  std::string text;
  std::vector<char> reply(MNL_SOCKET_BUFFER_SIZE);
  for (;;) {
    const long got = check(mnl_socket_recvfrom(netlink.get(), reply.data(), reply.size()), "get resources");
    if (check(mnl_cb_run(reply.data(), got, 0, 0, describeDevice, &text), "read resources") == MNL_CB_STOP)
      return text;
  }
}

}  // namespace krping::test::guest
