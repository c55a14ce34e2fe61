// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Where commands run: in this host's module, in this process, or on another host.
#pragma once

#include <functional>
#include <memory>

#include "tools/krping/hosts/machine.hpp"
#include "tools/krping/hosts/ssh.hpp"
#include "tools/krping/results/report.hpp"

namespace krping::tool {

// Destroying one stops it and waits for it.
class Run : Pinned {
 public:
  virtual ~Run() = default;
  // True once it has ended.
  virtual bool wait(Duration timeout) = 0;
  virtual void stop() = 0;
  // The figures so far, until wait() has returned true.
  virtual Report report() = 0;
};

struct KernelNews {
  std::string warning;    // the first, if any
  std::string blindSpot;  // why one may have been missed
};

// Gets the lines of the engine's log, from any thread.
using LogListener = std::function<void(std::string_view line)>;

// A host that cannot run anything throws a Trouble.
class Host : Pinned {
 public:
  virtual ~Host() = default;
  // `rows` is the text of its expectations.
  virtual std::unique_ptr<Run> start(const std::string& command, const std::string& rows) = 0;
  // By an address or a device's name. If that name leads to no address, the fact "trouble" says why.
  virtual Machine describe(const std::string& place) = 0;
  // Since the last call, less the warnings that a report has laid on its conformance cases.
  virtual KernelNews kernelNews() = 0;
};

// Says why not, if it cannot.
std::string loadModule();
std::unique_ptr<Run> startInModule(const std::string& command, const std::string& rows);
std::unique_ptr<Run> startInProcess(const std::string& command, const std::string& rows);

std::unique_ptr<Host> localHost(bool user, LogListener listener = {});
// One run at a time.
std::unique_ptr<Host> remoteHost(const RemoteAccess& access, bool user);
// The other end of remoteHost(), on standard input and output.
int serveAsAgent(Host& host);

}  // namespace krping::tool
