// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/netlink.hpp"

#include <algorithm>
#include <cerrno>

namespace krping::rdma_core {
namespace {

constexpr size_t kLongestMessage = 32768;  // the most that a dump sends at once

std::vector<const nlattr*> attributesAt(const void* start, int length) {
  std::vector<const nlattr*> all;
  for (const auto* one = static_cast<const nlattr*>(start); nla_ok(one, length) != 0;
       one = nla_next(one, &length))
    all.push_back(one);
  return all;
}

struct Exchange {
  const std::function<void(const nlmsghdr&)>& read;
  std::optional<int> outcome;
};

int takeReply(nl_msg* reply, void* exchange) {
  if (const auto& read = static_cast<Exchange*>(exchange)->read) read(*nlmsg_hdr(reply));
  return NL_OK;
}

int takeEnd(nl_msg*, void* exchange) {
  static_cast<Exchange*>(exchange)->outcome = 0;
  return NL_STOP;
}

// libnl's own codes would lose the errno.
int takeRefusal(sockaddr_nl*, nlmsgerr* refusal, void* exchange) {
  static_cast<Exchange*>(exchange)->outcome = -refusal->error;
  return NL_STOP;
}

}  // namespace

Attributes::Attributes(const nlmsghdr& message, size_t header)
    : all(attributesAt(nlmsg_attrdata(&message, static_cast<int>(header)),
                       nlmsg_attrlen(&message, static_cast<int>(header)))) {}

Attributes::Attributes(const nlattr* nest) {
  if (nest != nullptr) all = attributesAt(nla_data(nest), nla_len(nest));
}

const nlattr* Attributes::operator[](uint16_t type) const {
  const auto found = std::ranges::find(all, type, nla_type);
  return found != all.end() ? *found : nullptr;
}

std::optional<uint32_t> Attributes::number(uint16_t type) const {
  const nlattr* found = (*this)[type];
  return found != nullptr ? std::optional(nla_get_u32(found)) : std::nullopt;
}

std::string Attributes::text(uint16_t type) const {
  const nlattr* found = (*this)[type];
  return found != nullptr ? nla_get_string(found) : "";
}

NetlinkRequest::NetlinkRequest(int bus, uint16_t type, uint16_t flags)
    : bus_(bus), message_(nlmsg_alloc_size(kLongestMessage), nlmsg_free) {
  if (!message_) throw std::bad_alloc();
  message()->nlmsg_type = type;
  message()->nlmsg_flags = flags;
}

int NetlinkRequest::send(const std::function<void(const nlmsghdr&)>& read) {
  const std::unique_ptr<nl_sock, void (*)(nl_sock*)> socket(nl_socket_alloc(), nl_socket_free);
  if (!socket) return ENOMEM;
  Exchange exchange{read};
  nl_socket_modify_cb(socket.get(), NL_CB_VALID, NL_CB_CUSTOM, takeReply, &exchange);
  nl_socket_modify_cb(socket.get(), NL_CB_ACK, NL_CB_CUSTOM, takeEnd, &exchange);
  nl_socket_modify_cb(socket.get(), NL_CB_FINISH, NL_CB_CUSTOM, takeEnd, &exchange);
  nl_socket_modify_err_cb(socket.get(), NL_CB_CUSTOM, takeRefusal, &exchange);
  if (nl_connect(socket.get(), bus_) < 0 || nl_send_auto(socket.get(), message_.get()) < 0) return errno;
  while (!exchange.outcome)
    if (nl_recvmsgs_default(socket.get()) < 0) return exchange.outcome.value_or(EIO);
  return *exchange.outcome;
}

}  // namespace krping::rdma_core
