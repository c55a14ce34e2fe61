// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/reproduction.hpp"

#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

std::string lineWithoutRows(const std::string& command, bool user) {
  return fmt::format(fmt::runtime(user ? "krping run --user {}" : "echo {} >/proc/krping"),
                     shellQuoted(command));
}

std::string remoteFlags(const RemoteAccess& remote) {
  const RemoteAccess usual;
  return " --remote " + shellQuoted(remote.host) +
         (remote.ssh != usual.ssh ? " --ssh " + shellQuoted(remote.ssh) : "") +
         (remote.program != usual.program ? " --remote-path " + shellQuoted(remote.program) : "");
}

}  // namespace

std::string lineToRun(const std::string& command, bool onRemoteHost, const Strings& lessons,
                      const Invocation& invocation) {
  if (lessons.empty() && invocation.expectFiles.empty()) {
    const std::string line = lineWithoutRows(command, invocation.user);
    return onRemoteHost ? lineOnRemoteHost(line, invocation.remote) : line;
  }

  std::string line = "krping run";
  if (!lessons.empty()) {
    line = R"(printf '%s\n')";
    for (const std::string& row : lessons) line += ' ' + shellQuoted(row);
    line += " | krping run --expect /dev/stdin";
  }
  for (const std::string& file : invocation.expectFiles) line += " --expect " + shellQuoted(file);
  if (invocation.user) line += " --user";
  if (onRemoteHost) line += remoteFlags(invocation.remote);
  return line + ' ' + shellQuoted(command);
}

std::string lineToDisturb(const std::string& command, const std::string& disturbance,
                          const Invocation& invocation) {
  Config config = parseOptions(command);
  for (const Setting setting : {Setting::test, Setting::with, Setting::count}) config.forget(setting);
  std::string line = "krping recover " + (disturbance == "run" ? "--run " + shellQuoted(invocation.ownCommand)
                                                               : "--with " + disturbance);
  for (const std::string& option : split(givenText(config), ',')) line += ' ' + shellQuoted("--" + option);
  return line + (invocation.user ? " --user" : "");
}

std::string lineOnRemoteHost(const std::string& line, const RemoteAccess& remote) {
  return fmt::format("{} {} {}", remote.ssh, shellQuoted(remote.host),
                     shellQuoted(remote.usesSudo() ? "sudo sh -c " + shellQuoted(line) : line));
}

}  // namespace krping::tool
