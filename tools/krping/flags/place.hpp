// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where a test is, as people type it: an address, a host, a device or an interface, and perhaps a port.
#pragma once

#include "krping/command/descriptor.hpp"
#include "tools/krping/cli/invocation.hpp"

namespace krping::tool {

struct Place {
  // Whose address the host is.
  enum Of { kServer, kBothEnds, kClient, kRpingClient, kSweep, kRemoteCheck, kEveryDevice };

  // For a command, beside those that are `given` already.
  Strings options(Of whose, const Config& given, const Invocation& invocation) const;

  std::string host;
  std::optional<std::string> addr;  // from a flag, which overrides the host
  const Option* addrOption = &optionFor(Setting::addr);
  std::optional<std::string> source;
};

}  // namespace krping::tool
