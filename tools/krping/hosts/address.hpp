// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Host names, and which interface an address belongs to. Addresses are text, as commands take them.
#pragma once

#include "tools/krping/util/common.hpp"

namespace krping::tool {

struct HostAndPort {
  std::string host;
  std::string port;  // empty without one
};

// "node1:7174", "[2001:db8::1]:7174" or "fe80::1%eth0:7174". The last group of a bare IPv6 address is no
// port.
HostAndPort splitPort(const std::string& typed);

// ::ffff:192.0.2.1 is 192.0.2.1. Whatever else looks numeric is left as it is, for the engine to judge. Of a
// name's addresses IPv4 is preferred.
std::string resolve(const std::string& host);

// A link-local address with the scope that it has on this host, whichever it came with.
std::string withOwnScope(const std::string& address);
// Empty unless the address is this host's.
std::string interfaceOf(const std::string& address);
Strings addressesOf(const std::string& interface);
// The address of this host from which the destination is reached; empty without a route.
std::string sourceFor(const std::string& destination);

}  // namespace krping::tool
