// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One request to the kernel over netlink, and its replies.
#pragma once

#include <libmnl/libmnl.h>

#include <cstdint>
#include <functional>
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

  nlmsghdr* message() { return reinterpret_cast<nlmsghdr*>(buffer_.data()); }
  // Zeroed, and before any attribute.
  void* addHeader(size_t size) { return mnl_nlmsg_put_extra_header(message(), size); }
  // 0, or an errno.
  int send(std::function<void(const nlmsghdr& reply)> read = {});

 private:
  int bus_;
  std::vector<char> buffer_;
};

}  // namespace krping::rdma_core
