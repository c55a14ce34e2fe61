// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Connect requests on their way from the listener to the thread that serves their client.
#pragma once

#include "krping/base/sync.hpp"
#include "krping/verbs/listener.hpp"

namespace krping {

class ConnectQueue : Pinned {
 public:
  Status init() { return lock_.init(KP_LOCK_LEAF); }

  void put(Owned<ConnectRequest> request) {
    const Guard guard(lock_);
    requests_.push(std::move(request));
  }
  Owned<ConnectRequest> take() {
    const Guard guard(lock_);
    return requests_.pop();
  }

  // Lets admit() take so many more of the client's connections.
  void expect(u64 clientId, u32 connections) {
    const Guard guard(lock_);
    clientId_ = clientId;
    room_ = connections;
  }
  void expectOneMore() {
    const Guard guard(lock_);
    ++room_;
  }
  bool admit(u64 clientId, Owned<ConnectRequest>& request) {
    const Guard guard(lock_);
    if (room_ == 0 || clientId != clientId_) return false;
    --room_;
    requests_.push(std::move(request));
    return true;
  }
  // Refuses what is waiting, and whatever comes later.
  void close(const PrivateData& why = {}) {
    expect(0, 0);
    while (const Owned<ConnectRequest> request = take()) request->refuse(why);
  }

 private:
  Lock lock_;
  List<ConnectRequest> requests_;
  u64 clientId_ = 0;
  u32 room_ = 0;
};

}  // namespace krping
