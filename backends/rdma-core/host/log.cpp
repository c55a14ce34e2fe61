// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "backends/rdma-core/host/log.hpp"

#include <cstdio>
#include <mutex>

namespace krping::user {
namespace {

std::mutex sinkMutex;
LogSink currentSink;

}  // namespace

void setLogSink(LogSink sink) {
  const std::lock_guard guard(sinkMutex);
  currentSink = std::move(sink);
}

}  // namespace krping::user

using namespace krping::user;

void kp_log(kp_log_level level, const char* line) {
  const std::lock_guard guard(sinkMutex);
  if (currentSink)
    currentSink(level, line);
  else
    std::fprintf(stderr, "krping: %s\n", line);
}

bool kp_debug_enabled() { return false; }

void kp_trace_verdict(uint64_t, const char*, int, const char*) {}
