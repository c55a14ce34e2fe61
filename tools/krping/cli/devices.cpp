// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <set>

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/device_rung.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {

int listDevices(const Invocation& invocation) {
  std::vector<Machine> ports = rdmaPorts();
  std::vector<Strings> rows{
      {"DEVICE", "PORT", "STATE", "LINK", "DRIVER", "FIRMWARE", "NETDEV", "MTU", "ADDRESSES"}};
  for (Machine& port : ports) {
    port.facts["addresses"] = printable(join(addressesOf(port["netdev"]), " "));
    rows.emplace_back();
    for (const char* fact :
         {"device", "port", "state", "link_layer", "driver", "firmware", "netdev", "mtu", "addresses"})
      rows.back().push_back(port[fact].empty() ? "-" : port[fact]);
  }
  if (invocation.format == "json")
    say(toJson(ports));
  else if (!ports.empty())
    say(aligned(rows));
  std::set<std::string> mentioned;
  for (const Machine& port : ports) {
    const std::string obstacle =
        port.lacksKernelVerbs() ? withoutKernelVerbs(port["device"]) : port["user_verbs"];
    if (!obstacle.empty() && mentioned.insert(port["device"]).second) warn(obstacle);
  }
  if (ports.empty()) warn(kNoDevice);
  return ports.empty() ? kExitFail : kExitPass;
}

}  // namespace krping::tool
