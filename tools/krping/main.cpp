// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/invocation.hpp"
#include "tools/krping/terminal.hpp"
#include "tools/user-port/log.hpp"

int main(int argc, char** argv) {
  using namespace krping::tool;
  // Reports say all that the log would. --verbose and --debug bring it back.
  krping::user::setLogSink([](kp_log_level, std::string_view) {});
  try {
    const std::optional<Invocation> invocation = parseCommandLine({argv + 1, argv + argc});
    const int status = invocation ? invocation->subcommand(*invocation) : kExitPass;
    finishOutput();
    return status;
  } catch (const UsageError& error) {
    warn(error.what());
    return kExitUsage;
  } catch (const std::exception& error) {
    warn(error.what());
    return kExitFail;
  }
}
