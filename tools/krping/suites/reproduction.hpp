// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Shell lines that run a command again, where it ran and with the rows that it had.
#pragma once

#include "tools/krping/cli/invocation.hpp"

namespace krping::tool {

// `lessons` are the rows that came before those of --expect.
std::string lineToRun(const std::string& command, bool onRemoteHost, const Strings& lessons,
                      const Invocation& invocation);
std::string lineOnRemoteHost(const std::string& line, const RemoteAccess& remote);
// For a disturbance of the host, and the command that ran under it.
std::string lineToDisturb(const std::string& command, const std::string& disturbance,
                          const Invocation& invocation);

}  // namespace krping::tool
