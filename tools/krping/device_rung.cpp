// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/device_rung.hpp"

namespace krping::tool {

std::string deviceFault(const Machine& machine, const Invocation& invocation) {
  if (!machine["trouble"].empty()) return machine["trouble"];
  if (machine["addr"].empty()) return fmt::format("{} has no route to the server", machine["host"]);
  if (machine["host"].empty() || machine["netdev"].empty())
    return fmt::format("{} is not an address of {}{}", machine["addr"],
                       machine["host"].empty() ? "this host" : machine["host"],
                       invocation.remote.host.empty() ? "; for another host's, give --remote" : "");
  if (machine["device"].empty())
    return fmt::format("no RDMA device is bound to {}, which has {}", machine["netdev"], machine["addr"]);
  if (machine["state"] != "ACTIVE")
    return fmt::format("port {} of {} is {}, not ACTIVE", machine["port"], machine["device"],
                       machine["state"]);
  return {};
}

}  // namespace krping::tool
