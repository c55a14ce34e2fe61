// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// io: requests shaped as NVMe over Fabrics and NFS shape them. The client registers a buffer and sends a
// command; the server moves the data and answers; the key is invalidated.
#pragma once

#include "krping/verbs/mailbox.hpp"
#include "krping/workloads/common/measuring.hpp"

namespace krping {

inline constexpr u32 kIoCommandSize = 29;

// A command, or its answer, which repeats it.
struct IoCommand {
  u32 tag = 0;  // which of the client's buffers
  u64 number = 0;
  bool read = false;   // as a disk's user sees it: the server WRITEs
  bool trial = false;  // validated whatever the options say, and in no figure
  RemoteBuffer buffer;
};

class IoFlow : public Flow {
 public:
  explicit IoFlow(const FlowContext& context) : Flow(context), mailbox_(connection_) {}

  Status verify() override;

 protected:
  Status openMailbox();
  WorkRequest stage(const IoCommand& command);
  virtual Status onCommand(const IoCommand& command, const Wc& wc) = 0;
  bool validates(const IoCommand& command) const { return config_.validate || command.trial; }
  // The data of a request, whichever way it goes.
  Pattern patternFor(const IoCommand& command) const {
    return patternOf(config_, index_, command.read ? Role::server : Role::client, command.number);
  }

  // Has the thread call work(), without the lock, and then worked(). A tag waits here at most once.
  Status defer(u32 tag);
  virtual Status work(u32 tag) = 0;
  virtual Status worked(u32 tag) = 0;

 private:
  Status onMessage(ConstBytes message, const Wc& wc);
  Status processData() final;

  Mailbox mailbox_;
  Array<u32> deferred_;  // a ring
  std::atomic<u64> added_ = 0;
  u64 taken_ = 0;
};

Result<Owned<Flow>> makeIoClient(const FlowContext& context);
Result<Owned<Flow>> makeIoServer(const FlowContext& context);

}  // namespace krping
