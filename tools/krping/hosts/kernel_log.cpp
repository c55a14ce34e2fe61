// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/hosts/kernel_log.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>

namespace krping::tool {
namespace {

// Not log levels: drivers log errors for the refusals that our tests provoke.
constexpr const char* kWarnings[] = {
    "WARNING: *",
    "BUG: *",
    "watchdog: BUG: *",
    "kernel BUG at *",
    "Oops*",
    "Internal error: *",
    "general protection fault*",
    "UBSAN: *",
    "INFO: task * blocked *",
    "INFO: trying to register non-static key*",
    "rcu: INFO: * stall*",
    "DMAR: *fault*",
    "*AMD-Vi: Event logged*",
    "Call [Tt]race:",
};

}  // namespace

KernelLog::KernelLog() : kmsg_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (kmsg_) lseek(kmsg_.fd(), 0, SEEK_END);
}

bool KernelLog::Message::isWarning() const {
  return std::ranges::any_of(kWarnings,
                             [&](const char* pattern) { return fnmatch(pattern, text.c_str(), 0) == 0; });
}

// A record is "priority,sequence,time,flags;text", then lines of metadata.
std::optional<KernelLog::Message> KernelLog::next() {
  std::string record;
  bool gap = false;
  for (errno = 0; !kmsg_.readInto(record); errno = 0) {
    if (errno != EPIPE) return {};
    gap = true;
  }
  const size_t start = record.find(';') + 1;
  return Message{record.substr(start, record.find('\n') - start), LOG_PRI(atoi(record.c_str())) == LOG_DEBUG,
                 gap};
}

}  // namespace krping::tool
