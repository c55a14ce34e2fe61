// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A remote host whose reports a test writes: the "SSH client" is a script that answers as `krping agent`
// would.
#pragma once

#include <fmt/core.h>

#include "tests/system/harness/tool.hpp"

namespace krping::test {

// The nth run gets the nth report. Each request is added to the scratch file "requests".
inline Ran runOnAgent(const std::string& test, const std::vector<std::string>& reports, int error,
                      const std::string& flags) {
  for (size_t i = 0; i < reports.size(); ++i)
    scratchFile(fmt::format("report{}", i + 1),
                fmt::format("command={0}\ntest={0}\nrole=both\n{1}", test, reports[i]));
  const std::string agent =
      scratchFile("agent", fmt::format(R"(
      while read -r verb rest; do
        echo "$verb $rest" >>{}
        case $verb in
        start) runs=$((runs + 1)) ;;
        wait) echo krping+errno={} ;;
        report) sed 's/^/krping+/' {}$runs ;;
        describe) echo krping+kernel=6.12.3 ;;
        esac
        echo krping.
      done)",
                                       scratchFile("requests", ""), error, scratch("report")));
  return tool(fmt::format("{} 127.0.0.1 --user --remote nowhere --ssh 'sh {}' {}", test, agent, flags));
}

inline Ran conformWith(const std::vector<std::string>& reports, int error, const std::string& flags) {
  return runOnAgent("conform", reports, error, flags);
}

}  // namespace krping::test
