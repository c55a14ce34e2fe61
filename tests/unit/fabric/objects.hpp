// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The backend's handles, and what the parts of the simulated device ask of each other.
#pragma once

#include <cstring>
#include <deque>
#include <optional>

#include "tests/unit/fabric/call.hpp"

namespace krping::fake {

inline constexpr u32 kLocalDmaLkey = 0x11;
inline constexpr u32 kGlobalRkey = 0x22;
inline constexpr u32 kGidTableLength = 8;
inline constexpr u8 kSecondsAddress = 129;
inline constexpr u32 kMulticastQp = 0xffffff;
inline constexpr u64 kPage = 4 * kKiB;
// A DMA address is the buffer's number above an offset, with a hole after each page of a scattered buffer.
inline constexpr int kOffsetBits = 36;
inline constexpr u64 kWireDelay = 2 * kMicrosecond;

inline bool within(u64 offset, u64 length, u64 size) { return offset <= size && length <= size - offset; }
// std::copy calls memmove, which g++ 12's ASan does byte by byte.
inline void copyBytes(ConstBytes from, u8* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}
inline void append(ConstBytes from, std::vector<u8>& to) {
  to.resize(to.size() + from.size());
  copyBytes(from, to.data() + (to.size() - from.size()));
}
inline bool fetches(u8 opcode) { return opcode >= KP_OP_READ && opcode <= KP_OP_FETCH_ADD; }
inline bool isWrite(u8 opcode) { return opcode <= KP_OP_WRITE_WITH_IMM; }

// Whatever happens later finds its object by number, since it may be gone by then.
template <class T>
class Numbered : Pinned {
 public:
  static inline std::map<u32, T*>& all = *new std::map<u32, T*>;

  Numbered() { all[number] = static_cast<T*>(this); }
  ~Numbered() { all.erase(number); }

  static T* find(u32 number) { return all.contains(number) ? all[number] : nullptr; }
  void later(u64 delay, std::function<void(T&)> action) const {
    after(delay, [number = number, action = std::move(action)] {
      if (T* object = find(number)) action(*object);
    });
  }

  const u32 number = ++lastNumber;

 private:
  static inline u32 lastNumber = 0;
};

// Runs an object's callbacks one at a time, in a thread that is nobody's.
class Dispatcher {
 public:
  // Calls `step` until it returns false.
  void start(const char* name, std::function<bool()> step);
  // Returns once no callback runs, or ever will.
  void stop();

 private:
  bool running_ = false;
  bool stopped_ = false;
  WaitQueue stopper_;
};

// An MR or an MW. Its number is the top 24 bits of its key.
struct Key : Numbered<Key> {
  enum Kind { kFastMr, kPlainMr, kMwType1, kMwType2 };

  Key(kp_device* owner, Kind keyKind);
  ~Key();
  bool isMw() const { return kind >= kMwType1; }

  kp_device* device;
  Kind kind;
  u32 value = number << 8;
  bool valid = false;
  u32 access = 0;
  kp_extent extent{};
  std::vector<kp_extent> pieces;  // of an MR that was mapped from a list; else `extent` is its one piece
  bool takesGaps = false;
  u32 maxPages = 0;  // of a fast MR, as are the next three
  u64 mappedAt = 0;
  u8 nextTag = 0;
  bool freshlyMapped = false;
  u32 mr = 0;  // of an MW
  u32 qp = 0;  // of a type 2 MW
  Counted counted{isMw() ? "kp_mw" : "kp_mr"};
};

// The memory behind an address and a length, which a page list may scatter.
struct Place {
  std::vector<u8> load() const;
  void store(ConstBytes data) const;  // from its start

  std::vector<Bytes> runs;
};

struct Receive {
  kp_cqe* cqe;
  std::vector<kp_sge> sges;
};

struct Request {
  kp_send_wr wr;
  u64 sequence;
  std::vector<kp_sge> sges;
  std::vector<u8> inlineData;
  u32 mr = 0;
  u32 mw = 0;
  u32 retries = 0;
  u32 rnrRetries = 0;
  std::optional<Place> pinned;  // what the SGEs led to at the post, if the device looks only then
  bool actedAtThePost = false;
  std::optional<kp_status> status;
};

struct Completion {
  kp_wc wc;
  u32 qp;
  u32 sendSlots;  // of its QP, that polling it frees; none for a receive
};

}  // namespace krping::fake

struct kp_device : krping::fake::Numbered<kp_device> {
  const kp_device_info& info() const {
    return second ? *krping::fake::fabric.second : krping::fake::fabric.device;
  }

  bool second = false;
  bool globalRkey = false;
  krping::u32 events = 0;
  long dependants = 0;
  krping::fake::Counted counted{"kp_device"};
};

// The CPU and the device each have a copy, as with a bounce buffer. Only a sync moves bytes between them.
struct kp_buffer : krping::fake::Numbered<kp_buffer> {
  kp_device* device;
  bool contiguous;
  krping::u64 pageSize = krping::fake::kPage;
  krping::u8* cpuCopy;
  std::vector<krping::u8> deviceCopy;
  krping::fake::Counted counted{"kp_buffer"};
};

struct kp_mr : krping::fake::Key {
  using Key::Key;
};

struct kp_mw : krping::fake::Key {
  using Key::Key;
};

struct kp_ah {
  kp_device* device;
  kp_ah_attr path;
  krping::fake::Counted counted{"kp_ah"};
};

struct kp_cq : krping::fake::Numbered<kp_cq> {
  kp_device* device;
  kp_cq_attr attr;
  long dependants = 0;
  krping::u32 events = 0;
  bool polling = false;
  krping::u64 cpuTime = 0;
  krping::u32 armed = 0;
  krping::u32 notifications = 0;
  std::deque<krping::fake::Completion> completions;
  krping::fake::Dispatcher dispatcher;
  krping::fake::Counted counted{"kp_cq"};
};

struct kp_srq {
  kp_device* device;
  kp_srq_attr attr;
  krping::u32 limitsReached = 0;
  krping::u32 events = 0;
  long dependants = 0;
  std::deque<krping::fake::Receive> receives;
  krping::fake::Counted counted{"kp_srq"};
};

struct kp_qp : krping::fake::Numbered<kp_qp> {
  kp_device* device;
  kp_qp_init_attr attr;
  kp_qp_cap granted{};
  krping::u32 cm = 0;
  kp_qp_state state = KP_QPS_RESET;
  kp_qp_attr set{};  // by rdma_cm or by hand
  std::vector<kp_port_address> groups;
  std::map<krping::u32, std::vector<krping::u8>> atomicResults;  // by PSN, for duplicates
  krping::u32 life = 0;                                          // a reset starts the next
  bool draining = false;
  krping::u32 events = 0;
  krping::u32 taken = 0;
  std::vector<kp_send_wr> lastChain;
  kp_send_wr staged{};
  std::optional<kp_ah> peersAh;

  bool client = false;
  bool heardFromPeer = false;

  std::deque<krping::fake::Request> requests;
  krping::u64 posted = 0;
  krping::u64 started = 0;
  krping::u32 readsInFlight = 0;
  bool working = false;  // the next step is scheduled
  bool halted = false;   // a request has failed, and waits for its predecessors
  bool posting = false;
  std::deque<krping::fake::Receive> receives;

  krping::u32 sendSlotsHeld = 0;
  krping::u32 receiveSlotsHeld = 0;
  krping::u32 unreportedSlots = 0;
  krping::fake::Counted counted{"kp_qp"};
};

struct kp_cm : krping::fake::Numbered<kp_cm> {
  enum State {
    kIdle,
    kListening,
    kAddressed,
    kRouted,
    kConnecting,
    kRequested,
    kConnected,
    kClosing,
    kClosed
  };

  struct Event {
    kp_cm_event event;
    std::vector<krping::u8> privateData;
  };

  kp_cm_handler handler = nullptr;
  void* context = nullptr;
  State state = kIdle;
  bool hasDevice = false;
  bool onSecond = false;
  bool unconfirmed = false;  // InfiniBand: it has accepted, and awaits the client's RTU
  kp_address address{};
  krping::u16 port = 0;
  krping::u32 peer = 0;
  krping::u32 qp = 0;
  kp_conn_param offered{};
  krping::u8 ackTimeout = 19;
  std::deque<Event> events;
  krping::fake::Dispatcher dispatcher;
  krping::fake::Counted counted{"kp_cm"};
};

namespace krping::fake {

// keys.cpp. The PD is the QP's, unless another is given. No access at all is a local read; the remote kinds
// take `key` as an rkey.
std::optional<Place> reach(const kp_qp& qp, u32 key, u64 address, u64 length, u32 access,
                           const kp_device* domain = nullptr);
bool allowsRemoteWrite(u32 lkey);
bool soundAccess(u32 access);
bool registerMr(const kp_qp& qp, const Request& request);
bool bindMw(const kp_qp& qp, const Request& request);
bool invalidate(const kp_qp& qp, u32 key, bool ignoresTag = false);

// ah.cpp
bool leadsToThePort(const kp_ah_attr& path);
kp_ah_attr usualPath();
std::vector<u8> routingHeader(const kp_ah_attr& path);
bool isMember(const kp_qp& qp, const kp_port_address& group);

// cq.cpp
void complete(kp_qp& qp, kp_wc wc, u32 sendSlots, bool solicited = false);
// What the caller has done so far happens before the QP's next completions.
void ringDoorbell(const kp_qp& qp);

// srq.cpp. Of the QP's own queue, or of its SRQ.
Receive takeReceive(kp_qp& qp);
bool hasReceive(const kp_qp& qp);

// qp.cpp
void flushSends(kp_qp& qp);
void flush(kp_qp& qp);
void noteIfDrained(kp_qp& qp);
void enterError(kp_qp& qp);
void raiseEvent(kp_qp& qp, kp_event event);

// transport.cpp
kp_status executeLocally(const kp_qp& qp, const Request& request);
void startWorking(kp_qp& qp);

// cm.cpp. An iWARP connection does not outlive its QP's health.
void closeStream(u32 cm);
void announceRemoval();

}  // namespace krping::fake
