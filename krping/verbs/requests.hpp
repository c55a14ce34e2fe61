// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Work requests as values, and the objects that their completions come back to.
#pragma once

#include <krping/qp.h>

#include "krping/base/error.hpp"
#include "krping/base/function.hpp"

namespace krping {

class Qp;

using Wc = kp_wc;
// Runs under its QP's lock, and must not sleep. A failure fails the QP.
using Callback = FunctionRef<Status(const Wc&)>;

// It must stay where it is until its completion has come, or its endpoint is closed.
struct Cqe : kp_cqe {
  Cqe() = default;
  Cqe(const char* name, Callback callback) : kp_cqe{}, name(name), callback(callback) {}

  const char* name = "a request";
  Callback callback;
  Qp* qp = nullptr;        // where it was posted, if that QP shares its CQ
  bool mayFail = false;    // the callback judges a bad status; otherwise that fails the connection
  bool isReceive = false;  // a shared receive may complete anywhere, so it has its connection's callback
};

template <class T>
T& cqeOf(const Wc& wc) {
  return *static_cast<T*>(wc.cqe);
}

// Where a peer may read or write.
struct RemoteBuffer {
  u64 addr = 0;
  u32 rkey = 0;
  u32 length = 0;

  RemoteBuffer at(u32 offset) const { return {addr + offset, rkey, length - offset}; }
};

// The local side of a transfer.
struct Payload {
  kp_sge sge{};
  bool isInline = false;
};

struct WorkRequest : kp_send_wr {
  WorkRequest() : kp_send_wr{} {}
  explicit WorkRequest(kp_opcode operation, Payload local = {}, RemoteBuffer remote = {}) : kp_send_wr{} {
    opcode = operation;
    flags = local.isInline ? KP_SEND_INLINE : 0;
    num_sge = local.sge.length != 0 ? 1 : 0;  // to some adapters an SGE of length 0 means 2 GiB
    sge = local.sge;
    rkey = remote.rkey;
    remote_addr = remote.addr;
  }

  static WorkRequest write(Payload from, RemoteBuffer to) { return WorkRequest(KP_OP_WRITE, from, to); }
  static WorkRequest read(Payload to, RemoteBuffer from) { return WorkRequest(KP_OP_READ, to, from); }
  static WorkRequest send(Payload message) { return WorkRequest(KP_OP_SEND, message); }
  static WorkRequest datagram(Payload message, const kp_ud_target& to) {
    WorkRequest request = send(message);
    request.ud = to;
    return request;
  }
  static WorkRequest invalidate(u32 key) { return WorkRequest(KP_OP_LOCAL_INV, {}, {.rkey = key}); }

  WorkRequest& signalled(Cqe& request) {
    cqe = &request;
    flags |= KP_SEND_SIGNALED;
    return *this;
  }
  WorkRequest& unsignalled() {
    cqe = nullptr;
    flags &= ~KP_SEND_SIGNALED;
    return *this;
  }
  WorkRequest& fenced() {
    flags |= KP_SEND_FENCE;
    return *this;
  }
};
static_assert(sizeof(WorkRequest) == sizeof(kp_send_wr), "the backend takes arrays of them");

// Requests for one post.
template <size_t N>
class Chain {
 public:
  WorkRequest& add(const WorkRequest& request) { return requests_[size_++] = request; }
  std::span<WorkRequest> take() { return {requests_.data(), std::exchange(size_, 0)}; }

 private:
  std::array<WorkRequest, N> requests_;
  size_t size_ = 0;
};

constexpr const char* nameOf(kp_opcode opcode) {
  constexpr std::array<const char*, KP_OP_UNKNOWN + 1> kNames{
      "WRITE",  "WRITE_WITH_IMM", "SEND",         "SEND_WITH_IMM",      "SEND_WITH_INV",
      "READ",   "READ_WITH_INV",  "COMPARE_SWAP", "FETCH_ADD",          "LOCAL_INV",
      "REG_MR", "BIND_MW",        "RECV",         "RECV_RDMA_WITH_IMM", "an unknown opcode"};
  return kNames[opcode < KP_OP_UNKNOWN ? opcode : KP_OP_UNKNOWN];
}

constexpr const char* stateName(kp_qp_state state) {
  constexpr std::array kNames{"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return state < kNames.size() ? kNames[state] : "no state";
}

// The kernel's operations, as the names of cases and `ops` have them.
inline constexpr std::array<const char*, KP_OP_REG_MR + 1> kOperationNames{
    "write",         "write_imm",    "send",      "send_imm",  "send_with_inv", "read",
    "read_with_inv", "compare_swap", "fetch_add", "local_inv", "reg_mr"};

constexpr bool needsRkey(kp_opcode opcode) {
  return opcode <= KP_OP_FETCH_ADD && (opcode < KP_OP_SEND || opcode > KP_OP_SEND_WITH_INV);
}

template <class T>
bool isRefusedPost(const Result<T>& result) {
  return !result && result.error().symptom() == Symptom::postRefused;
}

}  // namespace krping
