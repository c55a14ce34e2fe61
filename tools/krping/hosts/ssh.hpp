// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Logging in to another host, with the client and the configuration that the user has.
#pragma once

#include "tools/krping/util/common.hpp"

namespace krping::tool {

struct RemoteAccess {
  std::string host;
  std::string ssh = "ssh";         // shell text
  std::string program = "krping";  // one path, unless it starts with "sudo "

  bool usesSudo() const { return program.starts_with("sudo "); }
};

// What runs krping there with these arguments, and passes it our standard input.
Strings sshArguments(const RemoteAccess& access, const std::string& arguments);
// The host's name behind an alias of ssh's; or else as given, less the user.
std::string realHostName(const RemoteAccess& access);
// From all that the client wrote to its standard error. Empty unless it is about the host's key.
std::string explainHostKey(const RemoteAccess& access, std::string_view errors);

}  // namespace krping::tool
