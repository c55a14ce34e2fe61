// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Kinds of IP address.
#pragma once

#include <krping/host.h>

#include <algorithm>

namespace krping {

inline bool isWildcard(const kp_address& address) {
  return std::ranges::all_of(address.bytes, [](uint8_t byte) { return byte == 0; });
}

inline bool hasLinkScope(const kp_address& address) {
  return address.family == KP_FAMILY_IPV6 && address.bytes[0] == 0xfe && (address.bytes[1] & 0xc0) == 0x80;
}

}  // namespace krping
