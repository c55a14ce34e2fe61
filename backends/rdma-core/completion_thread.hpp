// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Runs the callbacks of the CQs on one completion vector, taking turns among those that are busy.
#pragma once

#include <infiniband/verbs.h>
#include <krping/cq.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "krping/base/sync.hpp"

namespace krping::rdma_core {

class CompletionThread : Pinned {
 public:
  ~CompletionThread();
  int start(ibv_context* context);

  ibv_comp_channel* channel() const { return channel_; }
  int watch(kp_cq& cq);
  // When it returns, the CQ's callback is not running and never will.
  void forget(kp_cq& cq);
  // Its CPU time, over the CQs that it watches.
  uint64_t cpuShare() const;

 private:
  struct Busy {
    kp_cq* cq;
    bool armed;
  };

  void run();
  bool awaitEvent(bool mayBlock) const;
  void takeEvent();
  static bool serve(Busy& busy);
  std::unique_lock<std::mutex> interrupt();

  ibv_comp_channel* channel_ = nullptr;
  int stopEvent_ = -1;
  std::atomic<bool> stopping_ = false;
  std::atomic<unsigned> interrupters_ = 0;
  std::atomic<clockid_t> cpuClock_ = 0;  // once it runs
  std::atomic<size_t> watchedCount_ = 0;
  std::mutex mutex_;
  std::vector<kp_cq*> watched_;
  std::vector<Busy> busy_;
  Thread thread_;
};

}  // namespace krping::rdma_core
