// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/netlink.hpp"

#include <algorithm>
#include <cerrno>
#include <memory>

namespace krping::rdma_core {
namespace {

constexpr size_t kLongestMessage = 32768;  // the most that a dump sends at once

int collect(const nlattr* attribute, void* all) {
  static_cast<std::vector<const nlattr*>*>(all)->push_back(attribute);
  return MNL_CB_OK;
}

}  // namespace

Attributes::Attributes(const nlmsghdr& message, size_t header) {
  mnl_attr_parse(&message, header, collect, &all);
}

Attributes::Attributes(const nlattr* nest) {
  if (nest != nullptr) mnl_attr_parse_nested(nest, collect, &all);
}

const nlattr* Attributes::operator[](uint16_t type) const {
  const auto found = std::ranges::find(all, type, mnl_attr_get_type);
  return found != all.end() ? *found : nullptr;
}

std::optional<uint32_t> Attributes::number(uint16_t type) const {
  const nlattr* found = (*this)[type];
  return found != nullptr ? std::optional(mnl_attr_get_u32(found)) : std::nullopt;
}

std::string Attributes::text(uint16_t type) const {
  const nlattr* found = (*this)[type];
  return found != nullptr ? mnl_attr_get_str(found) : "";
}

NetlinkRequest::NetlinkRequest(int bus, uint16_t type, uint16_t flags) : bus_(bus), buffer_(kLongestMessage) {
  mnl_nlmsg_put_header(buffer_.data());
  message()->nlmsg_type = type;
  message()->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
}

int NetlinkRequest::send(std::function<void(const nlmsghdr&)> read) {
  const auto pass = [](const nlmsghdr* reply, void* reader) -> int {
    if (const auto& visit = *static_cast<decltype(read)*>(reader)) visit(*reply);
    return MNL_CB_OK;
  };
  const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(mnl_socket_open2(bus_, SOCK_CLOEXEC),
                                                                 mnl_socket_close);
  if (!socket || mnl_socket_sendto(socket.get(), message(), message()->nlmsg_len) < 0) return errno;
  int more = MNL_CB_OK;
  while (more == MNL_CB_OK) {
    const ssize_t length = mnl_socket_recvfrom(socket.get(), buffer_.data(), buffer_.size());
    more = length < 0 ? MNL_CB_ERROR : mnl_cb_run(buffer_.data(), length, 0, 0, pass, &read);
  }
  return more == MNL_CB_STOP ? 0 : errno;
}

}  // namespace krping::rdma_core
