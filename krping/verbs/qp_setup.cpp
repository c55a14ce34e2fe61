// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Making, moving and destroying a QP.

#include <algorithm>

#include "krping/verbs/footprint.hpp"
#include "krping/verbs/qp.hpp"

namespace krping {
namespace {

constexpr u32 kLeastInline = 16;

SharedCq* receivesTo(const QpAttr& attr) { return attr.recvCq != nullptr ? attr.recvCq : attr.cq; }

}  // namespace

Failure withdrawn(const char* verb, int result) {
  return secondary(
      fail(ECONNRESET, "the client gave up connecting: {} returned {}", verb, errnoName(-result)));
}

Status checkTransportCall(int result, const char* verb, const Device& device, kp_qp_type type) {
  if (result != -EOPNOTSUPP || type == KP_QP_RC) return checkCall(result, verb);
  if (type == KP_QP_DC_INITIATOR)
    return unsupported("{} has no DC transport, and can run transport=rc", device.name());
  return unsupported("{} has no {} transport", device.name(), type == KP_QP_UC ? "UC" : "UD");
}

Qp::Qp(Pd& pd) : pd_(pd), waiter_(pd.supervisor.waiter()) {
  for (size_t opcode = 0; opcode < unsignalled_.size(); ++opcode)
    unsignalled_[opcode].name = nameOf(static_cast<kp_opcode>(opcode));
  sendMarker_.qp = recvMarker_.qp = this;
}

Status Qp::create(const QpAttr& attr, kp_cm* cm, bool passive) {
  const u32 deepest = std::max(attr.sendDepth, attr.recvDepth) + kReservedSlots;
  if (deepest > device().info().max_qp_wr)
    return unsupported("txdepth needs a queue of {} requests, over {}'s max_qp_wr of {}", deepest,
                       device().name(), device().info().max_qp_wr);
  attr_ = attr;
  if (attr.dc && passive) return {};
  if (attr.dc) attr_.type = KP_QP_DC_INITIATOR;
  logsSteps_ = pd_.supervisor.recorder().logsSteps;
  journals_ = pd_.supervisor.recorder().journals || logsSteps_;
  heedsPosts_ = journals_ || attr.cq != nullptr;

  const Cq& cq = *TRY(provideCq());
  TRY(charge_.add(qpBytes(attr, device()), "a queue pair"));
  TRY(createOn(cq, cm, passive));
  id_ = kp_qp_id(qp());
  if (const Guard guard(lock_); working() && !journals_) unheededId_ = id_;
  inReset_ = cm == nullptr;
  if (cq.polled()) polledCq_ = cq.get();
  if (attr.cq != nullptr) receivesTo(attr)->join(*this);
  return {};
}

Result<const Cq*> Qp::provideCq() {
  if (attr_.cq != nullptr) {
    TRY(attr_.cq->reserve(attr_.sendDepth + kReservedSlots));
    TRY(receivesTo(attr_)->reserve(attr_.recvDepth + kReservedSlots));
    return attr_.cq;
  }
  TRY(ownCq_.create(
      device(), {cqEntries(attr_), attr_.vector, attr_.cqMode, attr_.timestamps, false, onCompletion, this}));
  return &ownCq_;
}

// Verbs have no attribute for the inline limit. Some drivers refuse what is over it, and others grant less.
Status Qp::createOn(const Cq& cq, kp_cm* cm, bool passive) {
  const u32 required = attr_.inlineRequired ? attr_.inlineBytes : 0;
  if (!attr_.inlineRequired && device().quirks().lacksInline) attr_.inlineBytes = 0;

  const int first = tryToCreate(cq, cm);
  int result = first;
  while (result != 0 && attr_.inlineBytes != 0) {
    const bool halves = !attr_.inlineRequired && !isShortage(-result) && attr_.inlineBytes > kLeastInline;
    attr_.inlineBytes = halves ? attr_.inlineBytes / 2 : 0;
    result = tryToCreate(cq, cm);
  }
  if (result == 0) attr_.inlineBytes = kp_qp_inline_limit(qp_.get());
  if (attr_.inlineBytes < required) {
    if (result == 0 && !isShortage(-first))
      return unsupported("inline={} is over {}'s max_inline_data", required, device().name());
    result = first;
  }
  if (result == -ENOTCONN && passive) return withdrawn("create_qp", result);
  return checkTransportCall(result, "create_qp", device(), attr_.type);
}

int Qp::tryToCreate(const Cq& cq, kp_cm* cm) {
  const kp_qp_init_attr attributes{
      .type = attr_.type,
      .cm = cm,
      .send_cq = cq.get(),
      .recv_cq = attr_.recvCq != nullptr ? attr_.recvCq->get() : cq.get(),
      .srq = attr_.srq,
      .send_depth = attr_.sendDepth + kReservedSlots,
      .recv_depth = attr_.recvDepth + kReservedSlots,
      .max_send_sge = attr_.sendSges,
      .max_recv_sge = attr_.recvSges,
      .max_inline = attr_.inlineBytes,
      .signal_all = attr_.signalAll,
      .checks_buffers = attr_.checksBuffers,
      .rw_contexts = attr_.rwContexts,
      .rw_pages = attr_.rwPages,
      .repeats = attr_.repeats,
      .backend_moves = attr_.backendMoves,
      .path_mtu = attr_.pathMtu,
      .qkey = attr_.qkey,
  };
  return krping::create(qp_, kp_qp_create, device().get(), &attributes);
}

Status Qp::modify(const kp_qp_attr& attr, u32 mask) {
  TRY(checkCall(kp_qp_modify(qp(), &attr, mask), "modify_qp"));
  if ((mask & KP_QP_STATE) == 0) return {};
  inReset_ = attr.qp_state == KP_QPS_RESET;
  if (logsSteps_) pd_.supervisor.recorder().logStep("QP {} is in {}", number(), stateName(attr.qp_state));
  return {};
}

Result<kp_qp_attr> Qp::query(u32 mask) const {
  kp_qp_attr attr{};
  TRY(checkCall(kp_qp_query(qp(), mask, &attr), "query_qp"));
  return attr;
}

Status Qp::aim(const kp_ah_attr& path, u32 qpNumber, u32 qkey) {
  TRY(ah_.create(device(), path));
  target_ = {ah_.get(), qpNumber, qkey};
  return {};
}

Status Qp::attach(const kp_port_address& group) {
  TRY(checkCall(kp_qp_attach_multicast(qp(), &group), "attach_mcast"));
  group_ = group;
  return {};
}

Status Qp::detach() {
  if (group_) TRY(checkCall(kp_qp_detach_multicast(qp(), &*group_), "detach_mcast"));
  group_.reset();
  return {};
}

void Qp::destroy() {
  if (qp_) std::ignore = detach();
  polledCq_ = nullptr;
  qp_.reset();
  ownCq_.destroy();
}

}  // namespace krping
