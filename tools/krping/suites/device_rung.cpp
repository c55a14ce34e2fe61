// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/device_rung.hpp"

namespace krping::tool {

std::string withoutKernelVerbs(const std::string& device) {
  return fmt::format(
      "{} has no kernel verbs, so only user space can test it; but --user connects through rdma_cm, which is "
      "not told of such a device. perftest does without rdma_cm",
      device);
}

std::string deviceFault(const Machine& machine, const Invocation& invocation) {
  if (!machine["trouble"].empty()) return machine["trouble"];
  if (machine["addr"].empty()) return fmt::format("{} has no route to the server", machine["host"]);
  if (machine["host"].empty() || machine["netdev"].empty())
    return fmt::format("{} is not an address of {}{}", machine["addr"],
                       machine["host"].empty() ? "this host" : machine["host"],
                       invocation.remote.host.empty() ? "; for another host's, give --remote" : "");
  if (machine["device"].empty()) {
    const std::string other = machine["user_only_device"];
    return fmt::format("no RDMA device is bound to {}, which has {}{}", machine["netdev"], machine["addr"],
                       other.empty() ? "" : ". " + withoutKernelVerbs(other));
  }
  if (machine.lacksKernelVerbs()) return withoutKernelVerbs(machine["device"]);
  if (!machine.isUp())
    return fmt::format("port {} of {} is {}, not ACTIVE", machine["port"], machine["device"],
                       machine["state"]);
  return {};
}

}  // namespace krping::tool
