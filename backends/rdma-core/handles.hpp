// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The backend's handles, over libibverbs and librdmacm.
//
// librdmacm never learns of a QP: the backend moves it from state to state itself. So an identifier can
// go before its QP, as in the kernel, and each open device can have a context of its own.
#pragma once

#include <infiniband/verbs.h>
#include <krping/qp.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/rdma-core/completion_thread.hpp"
#include "krping/base/function.hpp"
#include "krping/base/owned.hpp"

namespace krping::rdma_core {

template <class T, auto destroy>
using Verb = std::unique_ptr<T, Destroyer<destroy>>;

// For a call that failed and left its reason in errno, which not every provider does.
inline int lastError() { return errno != 0 ? -errno : -EIO; }
// For libibverbs' calls that return an object. A provider that sets no errno would leave an earlier call's.
template <class T, class Deleter, class Create>
int createWith(std::unique_ptr<T, Deleter>& handle, Create create) {
  errno = 0;
  handle.reset(create());
  return handle ? 0 : lastError();
}
// For librdmacm's calls, which return -1.
inline int cmResult(int result) { return result == 0 ? 0 : lastError(); }
// For libibverbs' calls, which return an errno whose sign depends on the provider.
inline int verbResult(int result) {
  if (result == 0) [[likely]]
    return 0;
  return result == -1 ? lastError() : -std::abs(result);
}

inline uint32_t bytesOf(ibv_mtu mtu) { return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128U << mtu : 0; }
inline ibv_mtu mtuOf(uint32_t bytes) { return static_cast<ibv_mtu>(std::bit_width(bytes / 256)); }

// Moves the QP to a state, with the attributes that the connection manager has for it.
int moveQp(const kp_cm& cm, ibv_qp_state state);
ibv_ah_attr translatePath(const kp_device& device, const kp_ah_attr& path);
kp_ah_attr describePath(const ibv_ah_attr& path);
uint32_t countDevices(FunctionRef<bool(const ibv_device*)> counts);
int openPd(ibv_device* verbs, kp_device& device);

int watchEvents(kp_device& device);
void forgetEvents(kp_device& device);
void markRemoved(const ibv_device* device);

// The asynchronous events of a CQ, a QP or an SRQ, which has this for its context.
class Events : Pinned {
 public:
  Events();
  ~Events();

  std::atomic<uint32_t> raised = 0;
  std::atomic<uint32_t> limitsReached = 0;
};

// What a DC QP does in its own way. A build without mlx5dv has none.
class Initiator {
 public:
  virtual ~Initiator() = default;
  // For the connection manager.
  virtual uint32_t number() const = 0;
  virtual int modify(ibv_qp_attr& attributes) = 0;
  virtual int post(std::span<const kp_send_wr> requests) = 0;
};

// These need mlx5dv. Both of the last two leave what was granted in their last parameter.
bool hasMlx5dv(ibv_device* device);
ibv_qp_init_attr_ex extend(ibv_pd* pd, const ibv_qp_init_attr& wanted);
int createInitiator(kp_qp& qp, ibv_qp_init_attr& wanted);
// mlx5 may deliver a short message inside its completion, and its library then copies that without any check.
ibv_qp* createWithoutScatter(ibv_pd* pd, ibv_qp_init_attr& wanted);

}  // namespace krping::rdma_core

struct kp_cm {
  krping::rdma_core::Verb<rdma_cm_id, rdma_destroy_id> id;
  kp_cm_handler handler = nullptr;
  void* context = nullptr;
  kp_qp* qp = nullptr;
  uint32_t qpNumber = 0;                  // what the peer is told
  std::optional<kp_conn_param> accepted;  // a client's depths come from the connection manager
};

struct kp_device {
  ~kp_device() { krping::rdma_core::forgetEvents(*this); }

  krping::rdma_core::Verb<ibv_context, ibv_close_device> context;
  krping::rdma_core::Verb<ibv_pd, ibv_dealloc_pd> pd;
  krping::rdma_core::Verb<ibv_cq, ibv_destroy_cq> spacer;
  uint8_t port = 0;
  std::atomic<bool> removed = false;
  std::atomic<uint32_t> events = 0;
  std::mutex mutex;
  std::map<uint32_t, std::unique_ptr<krping::rdma_core::CompletionThread>> threads;  // by vector
};

struct kp_mr {
  krping::rdma_core::Verb<ibv_mr, ibv_dereg_mr> mr;
};

struct kp_mw {
  // ibv_dealloc_mw() is static inline, so it cannot be part of a shared type.
  static void deallocate(ibv_mw* verb) { ibv_dealloc_mw(verb); }

  krping::rdma_core::Verb<ibv_mw, deallocate> mw;
};

struct kp_cq : krping::rdma_core::Events {
  kp_cq_attr attr;
  krping::rdma_core::CompletionThread* thread = nullptr;
  krping::rdma_core::Verb<ibv_comp_channel, ibv_destroy_comp_channel> channel;  // of a raw one
  uint32_t notifications = 0;
  // A success with none of these needs no more than some fields of this filled in.
  std::atomic<unsigned> tellingFlags = ~unsigned{IBV_WC_GRH};
  kp_wc plain{};
  krping::rdma_core::Verb<ibv_cq, ibv_destroy_cq> cq;
  ibv_cq_ex* stamped = nullptr;  // the same queue, if its completions carry timestamps
};

struct kp_srq : krping::rdma_core::Events {
  krping::rdma_core::Verb<ibv_srq, ibv_destroy_srq> srq;
};

struct kp_qp : krping::rdma_core::Events {
  static constexpr uint32_t kLongestChain = 64;

  kp_device* device = nullptr;
  kp_qp_init_attr attr;
  kp_qp_cap granted{};
  uint32_t inlineLimit = 0;
  uint32_t taken = 0;
  kp_ud_target peer{};
  uint32_t pathMtu = 0;
  krping::rdma_core::Verb<ibv_ah, ibv_destroy_ah> ah;  // the peer's
  krping::rdma_core::Verb<ibv_qp, ibv_destroy_qp> qp;
  std::unique_ptr<krping::rdma_core::Initiator> initiator;
  const ibv_send_wr* lastPosted = nullptr;
  std::vector<ibv_send_wr> repeats;  // of the staged request; a repeat posts the last so many
  uint64_t stagedId = 0;
  unsigned stagedFlags = 0;
  std::array<ibv_send_wr, kLongestChain> chain{};
};
