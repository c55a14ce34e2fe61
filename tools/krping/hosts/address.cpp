// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/address.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <memory>

#include "krping/base/owned.hpp"
#include "krping/command/value.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using AddressList = Handle<addrinfo, freeaddrinfo>;

int lookUp(const std::string& host, int flags, AddressList& list) {
  const addrinfo hints{.ai_flags = flags, .ai_socktype = SOCK_DGRAM};
  // Nothing is sent to this port, but a socket cannot be connected without one.
  return create(list, getaddrinfo, host.c_str(), "9", &hints);
}

std::string numeric(const sockaddr* address) {
  char text[NI_MAXHOST];
  const socklen_t length = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  return getnameinfo(address, length, text, sizeof text, nullptr, 0, NI_NUMERICHOST) == 0 ? text : "";
}

// A resolver would read "192.0.2", "010.0.0.1" and "0x7f.1" as addresses that nobody meant.
bool looksNumeric(const std::string& host) {
  AddressList list;
  return host.contains(':') || host.find_first_not_of("0123456789.") == std::string::npos ||
         lookUp(host, AI_NUMERICHOST, list) == 0;
}

// rdma_cm would take it for IPv6, and find no route.
std::string unmapped(const std::string& host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  in6_addr ip{};
  if (inet_pton(AF_INET6, (bracketed ? host.substr(1, host.size() - 2) : host).c_str(), &ip) != 1 ||
      !IN6_IS_ADDR_V4MAPPED(&ip))
    return host;
  char text[INET_ADDRSTRLEN];
  return inet_ntop(AF_INET, &ip.s6_addr32[3], text, sizeof text);
}

struct Assignment {
  std::string interface;
  std::string address;
};

std::vector<Assignment> assignments() {
  Handle<ifaddrs, freeifaddrs> list;
  create(list, getifaddrs);
  std::vector<Assignment> all;
  for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    const std::string label = entry->ifa_name;  // "eth0:1" for an alias
    if (family == AF_INET || family == AF_INET6)
      all.push_back({label.substr(0, label.find(':')), numeric(entry->ifa_addr)});
  }
  return all;
}

}  // namespace

HostAndPort splitPort(const std::string& typed) {
  const size_t colon = typed.rfind(':');
  if (colon == std::string::npos || colon + 1 == typed.size() || typed.ends_with(']')) return {typed};
  std::string host = typed.substr(0, colon);
  if (host.contains(':') && !host.contains(']') && !host.contains('%')) return {typed};
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {host, typed.substr(colon + 1)};
}

std::string resolve(const std::string& typed) {
  std::string host(trimmed(typed));
  if (looksNumeric(host)) return unmapped(host);
  AddressList list;
  if (const int error = lookUp(host, 0, list); error != 0)
    throw UsageError("cannot resolve '{}': {}", printable(host), gai_strerror(error));
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next)
    if (entry->ai_family == AF_INET) return numeric(entry->ai_addr);
  return numeric(list->ai_addr);
}

std::string withOwnScope(const std::string& address) {
  if (!address.contains('%') || !interfaceOf(address).empty()) return address;
  for (const Assignment& assignment : assignments())
    if (assignment.address.starts_with(address.substr(0, address.find('%') + 1))) return assignment.address;
  return address;
}

std::string interfaceOf(const std::string& address) {
  for (const Assignment& assignment : assignments())
    if (assignment.address == address) return assignment.interface;
  return {};
}

Strings addressesOf(const std::string& interface) {
  Strings addresses;
  for (const Assignment& assignment : assignments())
    if (assignment.interface == interface) addresses.push_back(assignment.address);
  return addresses;
}

std::string sourceFor(const std::string& destination) {
  AddressList list;
  if (lookUp(destination, AI_NUMERICHOST, list) != 0) return {};
  const File probe(socket(list->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* source = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  if (connect(probe.fd(), list->ai_addr, list->ai_addrlen) != 0 ||
      getsockname(probe.fd(), source, &length) != 0)
    return {};
  return numeric(source);
}

}  // namespace krping::tool
