// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <csignal>

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/util/terminal.hpp"

int main(int argc, char** argv) {
  using namespace krping::tool;
  signal(SIGXFSZ, SIG_IGN);  // a write that fails can be cleaned up after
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
