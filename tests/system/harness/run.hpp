// /proc/krping, as a script uses it.
#pragma once

#include <array>
#include <csignal>
#include <vector>

#include "outcome.hpp"
#include "process.hpp"

namespace krping::test {

inline const std::string kProc = "/proc/krping";

// One command, written by a process of its own, so that it can be signalled and even killed.
class Job {
 public:
  explicit Job(const std::string& command);

  const File& descriptor() const { return descriptor_; }
  bool running() { return writer_.running(); }
  // Signal only a run that shows in rows(): until then, its writer may not be writing.
  void signal(int number) const { writer_.signal(number); }
  Outcome live() const;
  Outcome wait();
  Outcome stop(int number = SIGINT);

 private:
  File descriptor_;
  Process writer_;
};

Outcome run(const std::string& command);
// Starts a server, and returns once it listens.
Job listen(const std::string& command);

struct Row {
  enum Counter {
    kSendBytes,
    kSendMsgs,
    kRecvBytes,
    kRecvMsgs,
    kWriteBytes,
    kWriteMsgs,
    kReadBytes,
    kReadMsgs
  };

  unsigned id = 0;
  std::string state;   // "listen", for one; empty once connected.
  std::string device;  // Empty until connected.
  std::array<uint64_t, 8> counters{};
};

std::vector<Row> rows();
// Waits until this many runs have each received enough messages to be past their first ping.
void awaitTraffic(size_t runs = 2);

}  // namespace krping::test
