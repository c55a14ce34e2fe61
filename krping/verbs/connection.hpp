// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One connection: its identifier, its QP, its memory, and the lock under which its callbacks run.
//
// Nothing here waits: the Endpoint that owns the connection does. The first failure is kept, wakes the
// connection's thread, and ends all callbacks.
#pragma once

#include <krping/dc.h>

#include <optional>

#include "krping/base/sync.hpp"
#include "krping/verbs/listener.hpp"
#include "krping/verbs/memory.hpp"
#include "krping/verbs/mw.hpp"
#include "krping/verbs/supervisor.hpp"

namespace krping {

struct QpAttr {
  u32 sendDepth = 1;
  u32 recvDepth = 1;
  u32 sendSges = 1;
  u32 recvSges = 1;
  u32 reads = 16;  // in flight each way; cut to the device's limit
  u32 inlineBytes = 0;
  bool inlineRequired = false;  // otherwise it gets what the device grants
  bool signalAll = false;
  bool timestamps = false;
  bool checksBuffers = false;
  bool dc = false;  // the active side gets a DC initiator, and the passive side no QP
  u8 rnrRetries = 7;
  kp_cq_mode cqMode = KP_CQ_SOFTIRQ;
  u32 vector = 0;
  kp_srq* srq = nullptr;
  u32 rwContexts = 0;  // see rw.h
  u32 rwPages = 0;
};

// What the connections of an endpoint have in common.
struct Pd {
  // Nobody will wait long any more.
  bool ending() const { return supervisor.stopRequested() || device.lost(); }

  Supervisor& supervisor;
  Device device;
  MemoryPolicy policy;
  int cmTimeoutMs = 0;
  std::atomic<bool> troubled = false;  // some connection's health() is worth a look
};

class Connection : Pinned {
 public:
  enum class Stage : u8 { created, addressResolved, routeResolved, established };

  // Each queue has room for the drain's marker too.
  static constexpr u32 kReservedSlots = 1;

  explicit Connection(Pd& domain);
  Status init();

  // Setting up, from a thread.
  Status createIdentifier();
  void adopt(ConnectRequest& request);
  Status createQp(const QpAttr& attr);
  Status connect(ConstBytes privateData);
  Status accept(ConstBytes privateData);
  void refuse(const PrivateData& why);
  Result<Memory*> allocate(size_t length, u32 access, Memory::Keying keying = Memory::Keying::lasting);
  Result<Mw*> allocateMw(u8 type);
  // In place of a QP, before accept(). The memory's addresses are the CPU's.
  Result<kp_dc_address> openDcTarget(const Buffer& buffer, u32 access);
  // All that was allocated, which lives until the QP is gone.
  const List<Memory>& memory() const { return memory_; }

  Stage stage() const { return stage_; }
  bool rejected() const { return rejected_; }
  bool addressTimedOut() const { return addressTimedOut_; }
  // What came with the request, the accept or the rejection.
  const PrivateData& peerData() const { return peerData_; }
  const Device& device() const { return domain_.device; }
  kp_cm* cm() const { return cm_.get(); }
  kp_qp* qp() const { return qp_.get(); }
  u32 inlineBytes() const { return attr_.inlineBytes; }
  bool sharesReceives() const { return attr_.srq != nullptr; }
  bool stamped() const { return attr_.timestamps; }
  bool polled() const { return qp_ && attr_.cqMode == KP_CQ_DIRECT; }

  // These need the lock, which a callback already has.
  const Lock& lock() const { return lock_; }
  void onReceive(Callback callback) { receiver_ = callback; }
  Status post(std::span<WorkRequest> requests);
  Status post(WorkRequest& request) { return post({&request, 1}); }
  // After that has been refused: how many of the requests were posted all the same.
  u32 taken() const { return kp_qp_taken(qp_.get()); }
  Status post(const kp_recv_wr& request);
  Status post(Receive& receive) { return post(kp_recv_wr{&receive, &receive.sge, 1}); }
  void record(const Status& status);
  bool working() const { return !failure_ && !closing_; }

  // Inline if it fits.
  Payload payload(const Memory& memory, size_t offset, size_t length) const;

  // From now on a disconnect, or a failure of a request without a callback, is no failure.
  void expectErrors() { expectsErrors_ = true; }
  // Where a failed completion finds the iteration to name.
  void countsIn(const Counter& iteration) { iteration_ = &iteration; }
  bool peerLeft() const { return peerLeft_; }
  u64 completions() const { return completions_; }
  Status health() const;
  u32 events() const { return qp_ ? kp_qp_events(qp_.get()) : 0; }
  Status checkQuiet() const;
  // Takes the lock for each completion. False if there was none, or the queue is not a polled one.
  bool poll() { return polled() && kp_qp_poll(qp_.get()) > 0; }

  // Ending, in this order. drained() posts the markers, and tries again while a driver refuses them.
  void disconnect();
  bool drained();
  void destroyQueues();

  Connection* next = nullptr;

 private:
  struct Marker : Cqe {
    bool posted = false;
    bool back = false;
  };

  static bool onEvent(void* context, const kp_cm_event* event);
  static void onCompletion(void* context, const kp_wc* wc);
  void wake() const { waiter_.wake(); }
  Status handle(const kp_cm_event& event);
  Status handle(const Wc& wc);
  Status chainRefused(int result, const WorkRequest* chain) const;
  Status judgeFailure(const Cqe& request, const Wc& wc) const;
  Status checkLimits(const QpAttr& attr) const;
  int tryQp();
  kp_conn_param parameters(ConstBytes privateData, u32 responderResources, u32 initiatorDepth) const;

  Pd& domain_;
  const Waiter& waiter_;
  Lock lock_;
  QpAttr attr_;
  Callback receiver_;
  std::optional<Error> failure_;
  Counter completions_;
  const Counter* iteration_ = nullptr;
  std::atomic<Stage> stage_ = Stage::created;
  std::atomic<bool> peerLeft_ = false;
  std::atomic<bool> rejected_ = false;
  std::atomic<bool> addressTimedOut_ = false;
  std::atomic<bool> expectsErrors_ = false;
  bool passive_ = false;
  bool answered_ = false;
  bool used_ = false;
  bool closing_ = false;
  u8 offeredResponderResources_ = 0;
  u8 offeredInitiatorDepth_ = 0;
  PrivateData peerData_;
  std::array<Cqe, KP_OP_RECV> unsignalled_{};  // one for each opcode, so that a failure names it
  Marker sendMarker_{};
  Marker recvMarker_{};

  // Destroyed from the bottom up.
  Charge charge_;
  List<Memory> memory_;
  Handle<kp_dc_target, kp_dc_target_close> dcTarget_;
  Handle<kp_qp, kp_qp_destroy> qp_;
  List<Mw> mws_;
  Cm cm_;
};

// For a post that returned an error. `request` is a literal.
Failure postRefused(int result, const char* verb, const char* request);

}  // namespace krping
