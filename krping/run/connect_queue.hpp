// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Connect requests on their way from the listener to the thread that serves their client.
#pragma once

#include "krping/base/sync.hpp"
#include "krping/verbs/listener.hpp"

namespace krping {

class Inbox : Pinned {
 public:
  Status init() { return lock_.init(KP_LOCK_LEAF); }

  void put(Owned<Knock> knock) {
    const Guard guard(lock_);
    knocks_.push(std::move(knock));
  }
  Owned<Knock> take() {
    const Guard guard(lock_);
    return knocks_.pop();
  }

  // Lets offer() take so many more of the client's connections.
  void expect(u64 clientId, u32 connections) {
    const Guard guard(lock_);
    clientId_ = clientId;
    room_ = connections;
  }
  void expectOneMore() {
    const Guard guard(lock_);
    ++room_;
  }
  bool offer(u64 clientId, Owned<Knock>& knock) {
    const Guard guard(lock_);
    if (room_ == 0 || clientId != clientId_) return false;
    --room_;
    knocks_.push(std::move(knock));
    return true;
  }
  // Refuses what is waiting, and whatever comes later.
  void close(const PrivateData& why = {}) {
    expect(0, 0);
    while (const Owned<Knock> knock = take()) knock->refuse(why);
  }

 private:
  Lock lock_;
  List<Knock> knocks_;
  u64 clientId_ = 0;
  u32 room_ = 0;
};

}  // namespace krping
