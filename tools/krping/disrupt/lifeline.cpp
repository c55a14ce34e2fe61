// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The interfaces that the user cannot do without.
#include <unistd.h>

#include <algorithm>

#include "tools/krping/disrupt/network.hpp"
#include "tools/krping/disrupt/upset.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

std::string wholeOf(const std::string& process, const char* file) try {
  return readFile(fmt::format("/proc/{}/{}", process, file), size_t{16} * kMiB);
} catch (const UsageError&) {
  return {};  // it has gone, or is not ours
}

std::string parentOf(const std::string& process) {
  const std::string status = wholeOf(process, "stat");
  const Strings fields = split(status.substr(status.rfind(')') + 1), ' ');
  return fields.size() > 1 ? fields[1] : "0";
}

// sudo drops SSH_CONNECTION, so our ancestors are asked too. Its answers may leave by another interface.
Strings sshInterfaces() {
  constexpr std::string_view kVariable = "SSH_CONNECTION=";
  Strings interfaces;
  for (std::string process = "self"; process != "0"; process = parentOf(process)) {
    for (const std::string& variable : split(wholeOf(process, "environ"), '\0')) {
      if (!variable.starts_with(kVariable)) continue;
      const Strings ends = split(variable.substr(kVariable.size()), ' ');
      if (ends.size() == 4)
        interfaces.insert(interfaces.end(), {interfaceOf(ends[2]), interfaceOf(sourceFor(ends[0]))});
    }
  }
  return interfaces;
}

}  // namespace

void refuseLifeline(const std::string& name, const Upset& upset) {
  const Strings ssh = sshInterfaces();
  for (const std::string& interface : upset.interfaces()) {
    const char* load = std::ranges::count(ssh, interface) != 0       ? "your SSH connection"
                       : NetworkState({interface}).hasDefaultRoute() ? "the default route"
                                                                     : nullptr;
    if (load != nullptr)
      throw UsageError("{} would disturb {}, which carries {}; --force does it all the same", name,
                       printable(interface), load);
  }
}

}  // namespace krping::tool
