// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One mlx5 adapter behind libibverbs, librdmacm and libmlx5, for want of a real one. It refuses whatever the
// manual pages, the provider or the kernel's driver would, and moves data within the process.
#pragma once

#include <infiniband/mlx5dv.h>
#include <rdma/rdma_cma.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace krping::mlx5 {

// What a test may set, and what it may look at when no run is left.
struct Adapter {
  uint32_t driverId = RDMA_DRIVER_MLX5;
  bool hasDc = true;
  bool reservesNumbers = true;
  bool hasClock = true;
  bool allocatesWindows = true;  // they are advertised either way
  bool listed = true;
  int sharedQueues = 1024;
  std::function<void(ibv_qp_cap&)> grant = [](ibv_qp_cap&) {};
  std::function<int(ibv_qp*, const ibv_send_wr&)> onPost = [](ibv_qp*, const ibv_send_wr&) {
    return 0;
  };  // or an errno

  std::vector<std::string> violations;
  std::map<std::string, long> live;
  std::map<std::string, long> created;
  std::set<uint32_t> connectedNumbers;  // that the connection manager was given
  std::set<uint32_t> reservedNumbers;   // ever
  uint64_t dcRequests = 0;
  uint64_t inlineRequests = 0;
  uint64_t scatteringQps = 0;
};

// A round trip takes 100 us, on a 48-bit clock that is about to wrap.
inline constexpr uint64_t kClockKhz = 156'250;
inline constexpr uint64_t kTicksPerRoundTrip = 15'625;
inline constexpr uint64_t kClockMask = (uint64_t{1} << 48) - 1;

inline Adapter& adapter = *new Adapter;
inline ibv_device device{.transport_type = IBV_TRANSPORT_IB, .name = "mlx5_0"};

// Every call into the double holds it.
struct Locked : std::lock_guard<std::recursive_mutex> {
  static inline std::recursive_mutex& mutex = *new std::recursive_mutex;
  Locked() : lock_guard(mutex) {}
};

// Records the violation, and gives the errno for it.
inline int refuse(const std::string& why) {
  adapter.violations.push_back(why);
  return errno = EINVAL;
}

class Counted {
 public:
  Counted(const char* kind) : kind_(kind) { ++adapter.live[kind], ++adapter.created[kind]; }
  ~Counted() {
    if (--adapter.live[kind_] == 0) adapter.live.erase(kind_);
  }

 private:
  const char* kind_;
};

// A queue whose descriptor is readable while it has something.
template <class T>
struct Channel {
  ~Channel() { close(file); }
  void push(T item) {
    items.push_back(std::move(item));
    eventfd_write(file, 1);
  }
  std::optional<T> pop() {
    eventfd_t ignored = 0;
    if (eventfd_read(file, &ignored) != 0 || items.empty()) return errno = EAGAIN, std::nullopt;
    T item = std::move(items.front());
    items.pop_front();
    return item;
  }

  const int file = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK);
  std::deque<T> items;
};

struct Cq : ibv_cq_ex {
  struct Entry {
    ibv_wc wc;
    uint64_t timestamp;
  };

  std::deque<Entry> entries;
  std::optional<Entry> current;  // between the start of a poll and its end
  uint64_t fields = 0;
  bool armed = false;
  long users = 0;
  Counted counted{"cq"};
};

struct Transfer {
  uint64_t id;
  unsigned flags;
  ibv_wr_opcode opcode;
  uint32_t rkey;
  uint64_t remoteAddress;
  std::optional<ibv_sge> local;
  uint64_t addend = 0;
};

struct Qp : ibv_qp_ex, mlx5dv_qp_ex {
  enum Kind { kRc, kDci, kDct };
  struct DcRequest : Transfer {
    std::optional<std::pair<uint32_t, uint64_t>> target;  // its number and key
  };

  static Qp* from(ibv_qp* qp) { return static_cast<Qp*>(reinterpret_cast<ibv_qp_ex*>(qp)); }
  static inline std::map<uint32_t, Qp*>& numbered = *new std::map<uint32_t, Qp*>;

  Kind kind;
  Counted counted{kind == kRc ? "rc" : kind == kDci ? "dci" : "dct"};
  uint32_t peer = 0;
  unsigned access = 0;
  uint32_t maxInline = 0;
  uint64_t accessKey = 0;
  uint64_t operations = 0;
  bool scatters = true;  // a short message comes inside its completion
  uint64_t lastSent = kClockMask - kTicksPerRoundTrip * 3 / 2;
  uint64_t lastReadDone = 0;
  std::deque<std::pair<uint64_t, ibv_sge>> receives;
  std::deque<std::pair<std::string, uint32_t>>
      early;  // messages that wait for a receive, and keys to invalidate
  std::optional<std::vector<DcRequest>> batch;
};

// verbs.cpp
uint32_t freshNumber();
ibv_qp* addQp(ibv_qp_init_attr_ex& wanted, Qp* qp);
char* reachRegion(const Qp& qp, uint32_t key, uint64_t address, uint64_t length, unsigned access);
// transport.cpp
void installPosts(ibv_context& context);
void execute(Qp& qp, Qp* peer, const Transfer& transfer);
// windows.cpp
void installWindowCalls(ibv_context& context);
char* reachWindow(const Qp& qp, uint32_t key, uint64_t address, uint64_t length, unsigned access);
bool bindWindow(const Qp& qp, const ibv_send_wr& request);
bool invalidateWindow(uint32_t key);
// events.cpp
void openEvents(ibv_context& context);
void closeEvents(ibv_context& context);
void raiseEvent(ibv_context* context, const ibv_async_event& event);
bool eventsAreNoted();
// Drops the object's events, and waits until those that were read are acknowledged.
void retireEvents(ibv_context* context, const void* object);
// cq.cpp
void installCqCalls(verbs_context& context);
void complete(ibv_cq* cq, const ibv_wc& wc, uint64_t time = 0);

}  // namespace krping::mlx5
