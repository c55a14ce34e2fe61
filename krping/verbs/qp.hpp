// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP of any type, and the lock under which its callbacks run.
//
// Nothing here waits: its Endpoint does. The first failure is kept, wakes the thread and ends all callbacks.
#pragma once

#include <optional>

#include "krping/verbs/ah.hpp"
#include "krping/verbs/cq.hpp"
#include "krping/verbs/journal.hpp"
#include "krping/verbs/pd.hpp"

namespace krping {

// The most that the field holds. rxe reads it as "for ever", which leaves the decision to our own deadlines.
inline constexpr u8 kTransportRetries = 7;

struct QpAttr {
  kp_qp_type type = KP_QP_RC;
  bool byHand = false;  // without rdma_cm, as UC and UD always are
  u32 sendDepth = 1;
  u32 recvDepth = 1;
  u32 sendSges = 1;
  u32 recvSges = 1;
  u32 reads = 16;                  // in flight each way; cut to the device's limit
  std::optional<u32> servedReads;  // of the peer's, if not as many
  u32 inlineBytes = 0;
  bool inlineRequired = false;  // otherwise it gets what the device grants
  bool signalAll = false;
  bool timestamps = false;
  bool checksBuffers = false;
  bool dc = false;  // the active side gets a DC initiator, and the passive side no QP
  u8 retries = kTransportRetries;
  u8 rnrRetries = 7;
  std::optional<u8> ackTimeout;
  // These four as in kp_qp_init_attr.
  u32 repeats = 0;
  bool backendMoves = false;
  u32 pathMtu = 0;
  u32 qkey = 0;
  kp_cq_mode cqMode = KP_CQ_SOFTIRQ;
  u32 vector = 0;
  SharedCq* cq = nullptr;      // in place of those two, and of a CQ of its own
  SharedCq* recvCq = nullptr;  // with `cq`, if the receives are not to complete there
  kp_srq* srq = nullptr;
  u32 rwContexts = 0;  // see rw.h
  u32 rwPages = 0;
};

class Qp : Pinned {
 public:
  // Each queue has room for the drain's marker too.
  static constexpr u32 kReservedSlots = 1;
  static u32 cqEntries(const QpAttr& attr) { return attr.sendDepth + attr.recvDepth + 2 * kReservedSlots; }

  // From a thread.
  Status modify(const kp_qp_attr& attr, u32 mask);
  Status setError() { return modify({.qp_state = KP_QPS_ERR}, KP_QP_STATE); }
  Result<kp_qp_attr> query(u32 mask) const;
  // For UD. It must have a target before it sends, since the drain's marker goes there too.
  Status aim(const kp_ah_attr& path, u32 qpNumber, u32 qkey);
  // In place of that, once rdma_cm has connected it. Gives the path's MTU.
  u32 aimAtPeer() { return kp_qp_peer(qp(), &target_); }
  const kp_ud_target& target() const { return target_; }
  // To one group at a time.
  Status attach(const kp_port_address& group);
  Status detach();

  const Device& device() const { return pd_.device; }
  const QpAttr& attr() const { return attr_; }
  kp_qp* qp() const { return qp_.get(); }
  u32 number() const { return kp_qp_number(qp()); }
  u32 inlineBytes() const { return attr_.inlineBytes; }
  bool sharesReceives() const { return attr_.srq != nullptr; }
  bool stamped() const { return attr_.timestamps; }
  bool polled() const { return polledCq_ != nullptr; }
  // If not, its journal has only what was refused or has failed.
  bool journals() const { return journals_; }

  // These need the lock, which a callback already has.
  const Lock& lock() const { return lock_; }
  void onReceive(Callback callback) { receiver_ = callback; }
  Status post(std::span<WorkRequest> requests);
  Status post(WorkRequest& request) { return post({&request, 1}); }
  // As kp_qp_stage_send() and kp_qp_repeat_send().
  Status stage(const WorkRequest& request);
  Status repeat(u32 count, Cqe* signal) {
    if (heedsPosts_) [[unlikely]]
      heedRepeats(count, signal);
    const int result = kp_qp_repeat_send(qp(), count, signal);
    return result != 0 ? repeatRefused(result) : Status();
  }
  // If not, its owner may call kp_qp_repeat_send() itself, on a path where each instruction counts.
  bool heedsPosts() const { return heedsPosts_; }
  Status repeatRefused(int result) { return sendRefused(result, staged_); }
  // After a post has been refused: how many of the requests were posted all the same.
  u32 taken() const { return kp_qp_taken(qp_.get()); }
  Status post(const kp_recv_wr& request) {
    claim(request);
    const int result =
        attr_.srq != nullptr ? kp_srq_post(attr_.srq, &request) : kp_qp_post_recv(qp(), &request);
    return result != 0 ? receiveRefused(result, request) : Status();
  }
  // As kp_qp_post_recv_chain().
  Status post(std::span<const kp_recv_wr> requests, u32& taken);
  Status post(Receive& receive) { return post(kp_recv_wr{&receive, &receive.sge, 1}); }
  void record(const Status& status) {
    if (!status) [[unlikely]]
      keepFailure(status.error());
  }
  void wake() const { waiter_.wake(); }
  bool working() const { return !failure_ && !closing_; }
  const Journal& journal() const { return journal_; }

  // Inline if it fits.
  Payload payload(const Memory& memory, size_t offset, size_t length) const;

  // From now on a disconnect, or a failure of a request without a callback, is no failure.
  void expectErrors() { expectsErrors_ = true; }
  // Where a failed completion finds the iteration to name.
  void countsIn(const Counter& iteration) { iteration_ = &iteration; }
  u64 reapingTime() const { return ownCq_.get() != nullptr ? kp_cq_cpu_ns(ownCq_.get()) : 0; }
  u64 completions() const { return completions_; }
  u32 events() const { return qp_ ? kp_qp_events(qp_.get()) : 0; }
  Status checkQuiet() const;
  // Takes the lock for each completion. False if there was none, or the CQ is not a polled one.
  bool poll() { return polled() && (attr_.cq != nullptr ? pollShared() : kp_cq_poll(polledCq_) > 0); }

  // Posts the markers, and tries again while a driver refuses them.
  bool drained();
  u32 markersBack() const { return u32{sendMarker_.back} + u32{recvMarker_.back}; }
  // In place of the whole ending, for a QP on a shared CQ that was connected by hand.
  void destroyUndrained() {
    endCallbacks();
    destroy();
  }
  // Another thread is in a call on it while `busy` is set, and it does not count as drained.
  void lend(const std::atomic<bool>& busy) { lentWhile_ = &busy; }

 protected:
  explicit Qp(Pd& pd);
  ~Qp() = default;
  Status init() { return lock_.init(KP_LOCK_CONNECTION); }
  // With `cm`, rdma_cm moves the QP. `passive`: that is a connect request.
  Status create(const QpAttr& attr, kp_cm* cm, bool passive);

  // Ending, in this order, with drained() before the last. False if the callbacks had ended already.
  bool endCallbacks();
  void flush();
  void destroy();

  Pd& pd_;
  std::optional<Error> failure_;
  std::atomic<bool> expectsErrors_ = false;
  bool closing_ = false;

 private:
  friend class SharedCq;

  static constexpr uintptr_t kNoId = ~uintptr_t{0} - 0xdead;  // which not even a broken driver gives

  struct Marker : Cqe {
    bool posted = false;
    bool back = false;
  };

  static void onCompletion(void* context, const kp_wc* wc);
  const Callback& callbackOf(const Wc& wc) const {
    return cqeOf<Cqe>(wc).isReceive ? receiver_ : cqeOf<Cqe>(wc).callback;
  }
  Status handle(const Wc& wc);
  void heed(std::span<const WorkRequest> requests);
  void heed(const kp_recv_wr& request);
  void heedRepeats(u32 count, Cqe* signal);
  void note(const Journal::Entry& entry);
  Status sendRefused(int result, const WorkRequest& refused);
  Status receiveRefused(int result, const kp_recv_wr& request);
  Status judgeFailure(const Cqe& request, const Wc& wc) const;
  bool pollShared();
  void claim(const kp_recv_wr& request) {
    used_ = true;
    if (heedsPosts_) [[unlikely]]
      heed(request);
  }
  void keepFailure(const Error& error);
  bool postSendMarker();
  Result<const Cq*> provideCq();
  Status createOn(const Cq& cq, kp_cm* cm, bool passive);
  int tryToCreate(const Cq& cq, kp_cm* cm);

  const Waiter& waiter_;
  Lock lock_;
  QpAttr attr_;
  uintptr_t id_ = 0;
  kp_cq* polledCq_ = nullptr;
  Qp* olderOnCq_ = nullptr;
  Callback receiver_;
  Counter completions_;
  const Counter* iteration_ = nullptr;
  const std::atomic<bool>* lentWhile_ = nullptr;
  bool journals_ = false;
  bool logsSteps_ = false;
  // Each stands for several rare needs, so that a timed test pays for one branch.
  bool heedsPosts_ = false;
  uintptr_t unheededId_ = kNoId;  // `id_`, while a completion needs nothing but its callback
  bool used_ = false;
  bool inReset_ = false;                       // where it holds no request, and cannot be flushed
  std::array<Cqe, KP_OP_RECV> unsignalled_{};  // one for each opcode, so that a failure names it
  Marker sendMarker_{};
  Marker recvMarker_{};
  WorkRequest staged_;
  kp_ud_target target_{};
  std::optional<kp_port_address> group_;
  Journal journal_;

  // Destroyed from the bottom up.
  Charge charge_;
  Ah ah_;
  Cq ownCq_;
  Handle<kp_qp, kp_qp_destroy> qp_;
};

inline Status Qp::post(std::span<WorkRequest> requests) {
  for (WorkRequest& request : requests)
    if (request.cqe == nullptr) request.cqe = &unsignalled_[request.opcode];
  if (heedsPosts_) [[unlikely]]
    heed(requests);
  used_ = true;
  const int result = kp_qp_post_send(qp_.get(), requests.data(), static_cast<u32>(requests.size()));
  if (result != 0) return sendRefused(result, requests[taken()]);
  return {};
}

// For a post that returned an error. `request` is a literal.
Failure postRefused(int result, const char* verb, const char* request);
// For a call that failed because the connect request is gone.
Failure withdrawn(const char* verb, int result);
// Nothing advertises DC, UC or UD: asking is the only way to learn of them.
Status checkTransportCall(int result, const char* verb, const Device& device, kp_qp_type type);

}  // namespace krping
