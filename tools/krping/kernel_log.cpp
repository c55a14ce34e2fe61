// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/kernel_log.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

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

Strings KernelLog::newMessages() {
  Strings messages;
  for (std::string record; kmsg_; record.clear()) {
    errno = 0;
    if (kmsg_.readInto(record)) {
      const size_t start = record.find(';') + 1;
      messages.push_back(record.substr(start, record.find('\n') - start));
    } else if (errno != EPIPE) {  // which says that some were overwritten, and the rest follow
      break;
    }
  }
  return messages;
}

std::string KernelLog::newWarning() {
  for (const std::string& message : newMessages())
    for (const char* pattern : kWarnings)
      if (fnmatch(pattern, message.c_str(), 0) == 0) return message;
  return {};
}

}  // namespace krping::tool
