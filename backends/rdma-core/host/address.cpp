// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <krping/host.h>

#include <algorithm>
#include <cerrno>
#include <string>

int kp_address_parse(const char* text, size_t length, kp_address* address) {
  const std::string terminated(text, length);
  if (terminated.contains('\0')) return -EINVAL;
  const bool ipv6 = terminated.contains(':');
  uint8_t bytes[sizeof address->bytes]{};
  if (inet_pton(ipv6 ? AF_INET6 : AF_INET, terminated.c_str(), bytes) != 1) return -EINVAL;
  address->family = ipv6 ? KP_FAMILY_IPV6 : KP_FAMILY_IPV4;
  std::ranges::copy(bytes, address->bytes);
  return 0;
}

void kp_address_format(const kp_address* address, char text[KP_ADDRESS_TEXT_SIZE]) {
  inet_ntop(address->family == KP_FAMILY_IPV6 ? AF_INET6 : AF_INET, address->bytes, text,
            KP_ADDRESS_TEXT_SIZE);
}
