// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/device_rung.hpp"

#include <set>

#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// An interface that goes down loses its routes and its IPv6 addresses.
std::string portsThatAreDown() {
  std::set<std::string> down;
  for (const Machine& port : rdmaPorts())
    if (!port.isUp()) down.insert("; " + notActive(port));
  return join({down.begin(), down.end()}, "");
}

}  // namespace

std::string notActive(const Machine& port) {
  return fmt::format("port {} of {} is {}, not ACTIVE", port["port"], port["device"], port["state"]);
}

std::string withoutKernelVerbs(const std::string& device) {
  return fmt::format(
      "{} has no kernel verbs, so only user space can test it; but --user connects through rdma_cm, which is "
      "not told of such a device. perftest does without rdma_cm",
      device);
}

std::string deviceFault(const Machine& machine, const Invocation& invocation) {
  if (!machine["trouble"].empty()) return machine["trouble"];
  if (machine["addr"].empty())
    return fmt::format("{} has no route to the server{}", machine["host"], portsThatAreDown());
  if (machine["host"].empty() || machine["netdev"].empty())
    return fmt::format(
        "{} is not an address of {}{}", machine["addr"],
        machine["host"].empty() ? "this host" : machine["host"],
        invocation.remote.host.empty() ? "; for another host's, give --remote" + portsThatAreDown() : "");
  if (machine["device"].empty()) {
    const std::string other = machine["user_only_device"];
    return fmt::format("no RDMA device is bound to {}, which has {}{}", machine["netdev"], machine["addr"],
                       other.empty() ? "" : ". " + withoutKernelVerbs(other));
  }
  if (machine.lacksKernelVerbs()) return withoutKernelVerbs(machine["device"]);
  if (invocation.user && !machine["user_verbs"].empty()) return machine["user_verbs"];
  return machine.isUp() ? "" : notActive(machine);
}

}  // namespace krping::tool
