// What "rdma resource show" would print. Every test asks, and under the sanitizers starting a program for it
// would take longer than many a test.
#include <fmt/core.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>

#include <map>

#include "guest.hpp"

namespace krping::test::guest {
namespace {

template <class T>
T load(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// Payloads by their type.
std::multimap<int, std::string_view> attributesOf(std::string_view bytes) {
  std::multimap<int, std::string_view> found;
  while (!bytes.empty()) {
    const auto header = load<nlattr>(bytes);
    found.emplace(header.nla_type & NLA_TYPE_MASK, bytes.substr(NLA_HDRLEN, header.nla_len - NLA_HDRLEN));
    bytes.remove_prefix(NLA_ALIGN(header.nla_len));
  }
  return found;
}

std::string_view attribute(std::string_view bytes, int type) {
  const auto all = attributesOf(bytes);
  if (!all.contains(type)) throw std::runtime_error(fmt::format("the kernel sent no attribute {}", type));
  return all.find(type)->second;
}

}  // namespace

std::string resources() {
  const File netlink(check(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA), "socket"));
  const nlmsghdr request{.nlmsg_len = sizeof request,
                         .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET),
                         .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
  check(send(netlink.fd(), &request, sizeof request, 0), "ask for resources");
  std::string reply(4096, '\0');
  check(recv(netlink.fd(), reply.data(), reply.size(), 0), "receive resources");

  // Between tests a guest has one device.
  const std::string_view first =
      std::string_view(reply).substr(0, load<nlmsghdr>(reply).nlmsg_len).substr(NLMSG_HDRLEN);
  std::string line = attribute(first, RDMA_NLDEV_ATTR_DEV_NAME).data();
  for (const auto& [type, entry] : attributesOf(attribute(first, RDMA_NLDEV_ATTR_RES_SUMMARY))) {
    if (type != RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY) continue;
    line += fmt::format(" {} {}", attribute(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME).data(),
                        load<uint64_t>(attribute(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR)));
  }
  return line + "\n";
}

}  // namespace krping::test::guest
