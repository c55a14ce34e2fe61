// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The hosts of one invocation, and runs on them from start to end.
#pragma once

#include <functional>
#include <set>

#include "tools/krping/cli/invocation.hpp"

namespace krping::tool {

// Sees the live report now and then.
struct Observer {
  Duration period = 250ms;
  std::function<void(const Report&)> look;
};

// Whatever goes wrong, these give a report. An interrupt stops the run, and a warning of the kernel fails it.
class Testbed {
 public:
  explicit Testbed(const Invocation& invocation, LogListener listener = {});

  Host& local() { return *local_; }
  Host& serving() { return remote_ ? *remote_ : *local_; }
  bool isRemote() const { return remote_ != nullptr; }

  // The rows of that host's runs from now on, in place of those of --expect.
  void expect(const Host& host, std::string rows) { rows_[&host] = std::move(rows); }

  Report run(Host& host, const std::string& command, const Observer& observer = {});
  // For those who do more than watch. `script` gives the report, once the run has ended.
  using Script = std::function<Report(Run&)>;
  Report conduct(Host& host, const std::string& command, const Script& script);
  // Starts the server too. The report is the client's, and passes only if the server's does.
  Report runPair(const std::string& server, const std::string& client, const Observer& observer = {});

 private:
  Report pair(const std::string& server, const std::string& client, const Observer& observer);
  void addKernelNews(Host& host, Report& report);

  std::unique_ptr<Host> local_;
  std::unique_ptr<Host> remote_;
  std::map<const Host*, std::string> rows_;
  std::set<std::string> blindSpots_;  // each is mentioned once
};

ExitStatus exitStatusOf(std::string_view result);

}  // namespace krping::tool
