// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Both ends of a test on one host: two PDs, and connections between them on demand. The responder is on the
// device of `addr`, and so is the requester, unless `src_addr` is another's.
//
//   Owned<Loopback> loopback = TRY(make<Loopback>(run));
//   run.report().conclude(test(*loopback));  // open(), connect(), keep<T>(), post, await()
//   return run.dismantle(std::move(loopback));
//
// Whatever a device may touch is made with keep(). It then outlives every queue, so a test may return at any
// point. All of this is for the run's thread.
#pragma once

#include "krping/run/run.hpp"
#include "krping/verbs/manual_connector.hpp"
#include "krping/verbs/testimony.hpp"

namespace krping {

class Loopback;

// One request, and what has come back for it. Its fields belong to the connection's lock until it has.
struct TrackedWr : Cqe {
  bool back() const { return times.load(std::memory_order_acquire) != 0; }

  std::atomic<u32> times = 0;
  Wc wc{};                            // the first
  u64 rank = 0;                       // how many completions its end had seen before that
  u64 at = 0;                         // when
  const Connection* where = nullptr;  // a shared receive may complete on any connection
};

// One side of a pair. A request that is posted here fails no connection: its TrackedWr records the status.
class LoopbackQp : Pinned {
 public:
  LoopbackQp(Loopback& loopback, Endpoint& endpoint) : loopback_(loopback), endpoint_(endpoint) {}

  const Device& device() const { return endpoint_.device(); }
  Endpoint& endpoint() const { return endpoint_; }
  Connection& connection() const { return *connection_; }
  ManualConnector& byHand() { return *byHand_; }  // of a pair that rdma_cm has no part in

  // Gives the request a TrackedWr, and leaves its flags alone.
  Result<TrackedWr*> track(WorkRequest& request);
  Status post(std::span<WorkRequest> requests);
  Result<TrackedWr*> postReceive(std::span<const kp_sge> sges);
  // For a request that is posted in some other way.
  Result<TrackedWr*> issue(const char* name);
  Result<TrackedWr*> issueReceive();
  // Makes one that is back, or new, ready for another request.
  void reissue(TrackedWr& tracked, const char* name);

 private:
  friend class Loopback;

  void listen();
  Status onCompletion(const Wc& wc);

  Loopback& loopback_;
  Endpoint& endpoint_;
  Connection* connection_ = nullptr;
  std::optional<ManualConnector> byHand_;
  u64 completed_ = 0;
};

struct QpPair {
  LoopbackQp requester;  // it connected, so on iWARP it must send first
  LoopbackQp responder;
  QpPair* next = nullptr;
};

// What the two ends say through rdma_cm. A request starts with a password, which leaves room for this much.
struct Handshake {
  static constexpr size_t kInRequest = PrivateData::kInRequest - sizeof(u64);

  ConstBytes request;
  ConstBytes answer;
};

class Loopback final : public Resources {
 public:
  explicit Loopback(Run& run);

  // Listens at `addr`, on a free port unless one was given, and opens a device for each side.
  Status open();
  const Device& device() const { return requester_.device(); }
  std::array<const Device*, 2> devices() const { return {&device(), &responder_.device()}; }
  bool hasTwoPorts() const { return !device().isPortOf(responder_.device()); }
  // As Report::begin().
  Status beginReport() const { return run_.report().begin(run_.config(), &device(), {}, devices()[1]); }
  // The lesser of the two devices'.
  u32 limit(u32 kp_device_info::* which) const {
    return std::min(device().info().*which, responder_.device().info().*which);
  }
  bool lost() const { return device().lost() || responder_.device().lost(); }
  Status deviceHealth() const;
  Endpoint& requester() { return requester_; }
  Endpoint& responder() { return responder_; }

  // A fresh pair of connections, which lives until reset().
  Result<QpPair*> connect(const QpAttr& requester, const QpAttr& responder, const Handshake& handshake = {});
  // Likewise, but in RESET, with the attributes that would connect them by hand. `gid` is for both, in place
  // of addr's.
  Result<QpPair*> createPair(const QpAttr& requester, const QpAttr& responder, const LocalGid* gid = nullptr);
  // A request that is rejected with `why`, or without it goes to a port where nobody listens. Gives what the
  // requester has heard.
  Status beRejected(const PrivateData* why, PrivateData& heard);
  const kp_address& address() const { return route_.destination; }
  const kp_address& source() const {
    return route_.source.family != KP_FAMILY_NONE ? route_.source : address();
  }
  // Ends one pair early. False as for reset().
  [[nodiscard]] bool disconnect(QpPair& pair, u64 timeout);
  [[nodiscard]] bool disconnectAll(u64 timeout);
  const List<QpPair>& pairs() const { return pairs_; }

  // An object that lives until reset(). The newest is destroyed first.
  template <class T, class... Args>
  Result<T*> keep(Args&&... args) {
    Owned<Kept<T>> kept = TRY(make<Kept<T>>(std::forward<Args>(args)...));
    T* value = &kept->value;
    kept->older = std::exchange(newest_, kept.get());
    std::ignore = kept.release();
    return value;
  }

  // As Endpoint::await(), over both sides.
  Status await(const char* what, Condition done);
  // Once all that was posted has had its outcome.
  Status checkHealth() const;
  u32 events() const { return requester_.events() | responder_.events(); }
  // Of that pair, if it is open or the last that was disconnected; without one, of each side's likeliest QP.
  void testify(const QpPair* pair, LineSink sink) const;
  void assume(const std::array<Quirks, 2>& quirks);
  void setTimeout(u64 timeout) { timeout_ = timeout; }

  // Closes every pair, then frees what was kept. False if the driver has not given back every request in
  // time: only close() may follow that.
  [[nodiscard]] bool reset(u64 timeout);
  bool close(u64 timeout) override;

 private:
  friend class LoopbackQp;

  struct Belonging : krping::Pinned {
    virtual ~Belonging() = default;
    Belonging* older = nullptr;
  };
  template <class T>
  struct Kept final : Belonging {
    template <class... Args>
    explicit Kept(Args&&... args) : value(std::forward<Args>(args)...) {}
    T value;
  };

  Status listen();
  void onConnectRequest(Owned<ConnectRequest>& request, PrivateData& refusal);
  Result<QpPair*> addPair();
  Status call(LoopbackQp& end, const QpAttr& attr, const Route& route, ConstBytes data);
  Result<Owned<ConnectRequest>> awaitRequest();
  Status answer(LoopbackQp& end, const QpAttr& attr, ConstBytes data);
  Status awaitRejection(LoopbackQp& end, const PrivateData* why);

  Run& run_;
  u64 timeout_;
  const u64 password_ = kp_random();  // keeps strangers out
  Route route_;
  Belonging* newest_ = nullptr;
  const QpPair* departed_ = nullptr;  // only to compare with
  std::array<LastWords, 2> lastWords_;
  std::atomic<bool> requestFoundNoMemory_ = false;  // its refusal is then not the driver's doing

  // Destroyed from the bottom up.
  Endpoint requester_;
  Endpoint responder_;
  List<QpPair> pairs_;
  ConnectQueue connectQueue_;
  Listener listener_;
};

}  // namespace krping
