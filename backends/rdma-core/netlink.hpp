// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One request to the kernel over netlink, and its replies. It uses libnl, which every host with libibverbs
// has.
#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace krping::rdma_core {

class Attributes {
 public:
  // `header` is the size of the fixed part of the message.
  explicit Attributes(const nlmsghdr& message, size_t header = 0);
  explicit Attributes(const nlattr* nest);

  const nlattr* operator[](uint16_t type) const;  // null if there is none
  std::optional<uint32_t> number(uint16_t type) const;
  std::string text(uint16_t type) const;

  std::vector<const nlattr*> all;
};

class NetlinkRequest {
 public:
  NetlinkRequest(int bus, uint16_t type, uint16_t flags = 0);

  nlmsghdr* message() { return nlmsg_hdr(message_.get()); }
  // Zeroed, and before any attribute.
  void* addHeader(size_t size) { return nlmsg_reserve(message_.get(), size, NLMSG_ALIGNTO); }
  void add(uint16_t type, uint32_t number) { nla_put_u32(message_.get(), type, number); }
  void add(uint16_t type, const std::string& text) { nla_put_string(message_.get(), type, text.c_str()); }
  // 0, or an errno.
  int send(const std::function<void(const nlmsghdr& reply)>& read = {});

 private:
  int bus_;
  std::unique_ptr<nl_msg, void (*)(nl_msg*)> message_;
};

}  // namespace krping::rdma_core
