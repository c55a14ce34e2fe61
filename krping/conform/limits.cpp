// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Each limit that a driver states holds at its value, and one beyond it is refused.

#include "krping/conform/bare.hpp"
#include "krping/conform/fixture.hpp"
#include "krping/verbs/footprint.hpp"

namespace krping::conform {
namespace {

// An adapter has room for more small requests than large ones, and may state the worst case. So it may
// also take one beyond such a limit, though not one far beyond.
enum class Side : u8 { at, beyond, beyondWorstCase };
constexpr u32 kFar = 16;

// Making one that is larger takes seconds on an emulated CPU.
constexpr u64 kQuicklyMade = 32 * kMiB;

// A driver that has no memory for the largest object is not at fault. One that quietly makes a smaller one
// is.
Status tryLimit(Fixture& test, Side side, const char* name, u32 limit, u64 bytes,
                FunctionRef<int(u32)> make) {
  const bool mayTakeMore = side == Side::beyondWorstCase && !test.device().can(KP_CAP_SOFTWARE);
  if (mayTakeMore) bytes *= kFar;
  if (bytes > kp_memory_available() / 2)
    return unsupported("{} may take {} MiB, which the host cannot spare", name, bytes / kMiB);
  if (side == Side::at && bytes > kQuicklyMade && !test.thorough())
    return unsupported("{} takes {} MiB, so it runs only with thorough", name, bytes / kMiB);
  test.doing().print("asking for {}, where {} is {}", side == Side::at ? limit : limit + 1, name, limit);
  int result = make(side == Side::at ? limit : limit + 1);
  if (result == 0 && mayTakeMore) {
    test.doing().print("asking for {} times {}", kFar, name);
    result = make(kFar * limit);
  }
  if (result == -ENOSPC) return fail(Symptom::accepted, "expected that much or a refusal, found less");
  if (side != Side::at) return result != 0 ? Status() : expectDenied({}, "it");
  return isShortage(-result) ? Status() : checkCall(result, "creating it");
}

template <Side side, u32 kp_qp_cap::* field, u32 kp_device_info::* limit>
Status qpLimit(Fixture& test) {
  const u32 most = test.device().info().*limit;
  const char* name = limit == &kp_device_info::max_qp_wr      ? "max_qp_wr"
                     : limit == &kp_device_info::max_send_sge ? "max_send_sge"
                                                              : "max_recv_sge";
  Cq cq;
  TRY(createIdleCq(test.device(), cq));
  kp_qp_cap cap = kLeastCap;
  cap.*field = most;
  const QpAttr shape{.sendDepth = cap.max_send_wr, .recvDepth = cap.max_recv_wr};
  return tryLimit(test, side, name, most, qpBytes(shape, test.device()), [&](u32 value) {
    cap.*field = value;
    return tryQp(test.device(), cq, cap);
  });
}

template <Side side>
Status cqLimit(Fixture& test) {
  const u32 most = test.device().info().max_cqe;
  return tryLimit(test, side, "max_cqe", most, cqBytes(most),
                  [&](u32 value) { return tryCq(test.device(), value); });
}

template <Side side, bool ofSges>
Status srqLimit(Fixture& test) {
  const Device& device = test.responder.device();
  TRY(Srq().create(device, 1));
  const u32 most = ofSges ? TRY(test.responder.queryDevice()).max_srq_sge : device.info().max_srq_wr;
  return tryLimit(test, side, ofSges ? "max_srq_sge" : "max_srq_wr", most,
                  receiveQueueBytes(ofSges ? 1 : most, 1),
                  [&](u32 value) { return ofSges ? trySrq(device, 1, value) : trySrq(device, value, 1); });
}

Status longestPageList(Fixture& test) {
  const u32 most = test.device().info().max_mr_pages;
  return tryLimit(test, Side::at, "max_fast_reg_page_list_len", most, mrBytes(most),
                  [&](u32 value) { return tryMr(test.device(), value); });
}

Status mostReads(Fixture& test) {
  constexpr u32 kRequests = 255;
  const auto [near, far] = TRY(test.registered(kRequests * kWord));
  QpAttr attr = test.usualAttr();
  attr.reads = attr.sendDepth = kRequests;
  TRY(test.createPair(attr, attr));
  TRY(test.bringUp());
  for (u32 at = 0; at < near.length; at += kWord)
    TRY(test.requester.queue(test.opcode(), near.part(at, kWord), far.part(at, kWord)));
  return test.requester.run();
}

// One beyond may be taken, since the limit is the least that every group has room for.
Status mostGroupMembers(Fixture& test) {
  constexpr kp_port_address kGroup{.gid = {0xff, 0x12, 'k', 'r', 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2},
                                   .lid = 0xc0df};
  const auto most = static_cast<u32>(TRY(test.responder.queryDevice()).max_mcast_qp_attach);
  if (most > 256) return unsupported("the device has groups of over 256");
  TRY(test.createPair(KP_QP_UD));
  for (u32 member = 0; member <= most; ++member) {
    Connection& qp = *TRY(test.loopback().responder().addConnection());
    TRY(qp.createQp({.type = KP_QP_UD}));
    TRY(qp.modify({.qp_state = KP_QPS_INIT, .port_num = test.responder.attr().port_num},
                  KP_QP_STATE | test.responder.qp().byHand().maskFor(KP_QPS_INIT)));
    test.doing().print("attaching QP {} to a group, where max_mcast_qp_attach is {}", member + 1, most);
    const Status attached = qp.attach(kGroup);
    if (member < most && !attached) return secondary(Failure(attached.error()));
  }
  return {};
}

// The step that takes the attribute is refused, or the driver makes a legal value of it.
template <auto field>
Status refusedOrCut(Fixture& test, kp_qp_state state, kp_qp_attr_mask mask, u32 least, u32 most, u32 value) {
  using Field = std::remove_reference_t<decltype(kp_qp_attr{}.*field)>;
  if (value != static_cast<Field>(value)) return unsupported("the field holds nothing beyond the limit");
  TRY(test.createPair());
  TRY(test.requester.advanceTo(static_cast<kp_qp_state>(state - 1)));
  test.requester.attr().*field = static_cast<Field>(value);
  if (const Status moved = test.requester.advanceTo(state); !moved) return expectDenied(moved, "");
  const u32 found = TRY(test.requester.connection().query(mask)).*field;
  if (found >= least && found <= most) return {};
  return fail(Symptom::accepted, "expected {} to be refused, or cut to {}, found that it was taken", value,
              most);
}

Status pkeyIndexBeyond(Fixture& test) {
  const u32 length = TRY(test.queryPort()).pkey_tbl_len;
  return refusedOrCut<&kp_qp_attr::pkey_index>(test, KP_QPS_INIT, KP_QP_PKEY_INDEX, 0, length - 1, length);
}

template <u32 mtu>
Status noSuchMtu(Fixture& test) {
  return refusedOrCut<&kp_qp_attr::path_mtu>(test, KP_QPS_RTR, KP_QP_PATH_MTU, 256, 4 * kKiB, mtu);
}

Status timeoutBeyond(Fixture& test) {
  return refusedOrCut<&kp_qp_attr::timeout>(test, KP_QPS_RTS, KP_QP_TIMEOUT, 0, 31, 32);
}

Status readsBeyond(Fixture& test) {
  const u32 most = test.device().info().max_initiator_depth;
  return refusedOrCut<&kp_qp_attr::max_rd_atomic>(test, KP_QPS_RTS, KP_QP_MAX_QP_RD_ATOMIC, 1, most,
                                                  most + 1);
}

Status servedReadsBeyond(Fixture& test) {
  const u32 most = test.device().info().max_responder_resources;
  return refusedOrCut<&kp_qp_attr::max_dest_rd_atomic>(test, KP_QPS_RTR, KP_QP_MAX_DEST_RD_ATOMIC, 1, most,
                                                       most + 1);
}

constexpr Case kLimitCases[] = {
    {"at.send_depth", qpLimit<Side::at, &kp_qp_cap::max_send_wr, &kp_device_info::max_qp_wr>},
    {"at.recv_depth", qpLimit<Side::at, &kp_qp_cap::max_recv_wr, &kp_device_info::max_qp_wr>},
    {"at.send_sges", qpLimit<Side::at, &kp_qp_cap::max_send_sge, &kp_device_info::max_send_sge>},
    {"at.recv_sges", qpLimit<Side::at, &kp_qp_cap::max_recv_sge, &kp_device_info::max_recv_sge>},
    {"at.cqe", cqLimit<Side::at>},
    {"at.srq_depth", srqLimit<Side::at, false>, 0, kSharedReceives},
    {"at.srq_sges", srqLimit<Side::at, true>, 0, kSharedReceives},
    {"at.mr_pages", longestPageList, 0, kFastReg},
    {"at.reads", mostReads, kRead | kFetchAdd, kInfiniBand},
    {"at.group_members", mostGroupMembers, 0, kGroups | kInfiniBand | kCleanRecord},
    {"beyond.send_depth", qpLimit<Side::beyondWorstCase, &kp_qp_cap::max_send_wr, &kp_device_info::max_qp_wr>,
     0, kCleanRecord},
    {"beyond.recv_depth", qpLimit<Side::beyondWorstCase, &kp_qp_cap::max_recv_wr, &kp_device_info::max_qp_wr>,
     0, kCleanRecord},
    {"beyond.send_sges", qpLimit<Side::beyond, &kp_qp_cap::max_send_sge, &kp_device_info::max_send_sge>, 0,
     kCleanRecord},
    {"beyond.recv_sges", qpLimit<Side::beyond, &kp_qp_cap::max_recv_sge, &kp_device_info::max_recv_sge>, 0,
     kCleanRecord},
    {"beyond.cqe", cqLimit<Side::beyond>, 0, kCleanRecord},
    {"beyond.srq_depth", srqLimit<Side::beyond, false>, 0, kSharedReceives | kCleanRecord},
    {"beyond.srq_sges", srqLimit<Side::beyondWorstCase, true>, 0, kSharedReceives | kCleanRecord},
    {"beyond.pkey_index", pkeyIndexBeyond, 0, kInfiniBand | kCleanRecord},
    {"beyond.least_mtu", noSuchMtu<0>, 0, kInfiniBand | kCleanRecord},
    // The two codes before this one are Omni-Path's.
    {"beyond.largest_mtu", noSuchMtu<32 * kKiB>, 0, kInfiniBand | kCleanRecord},
    {"beyond.timeout", timeoutBeyond, 0, kInfiniBand | kCleanRecord},
    {"beyond.reads", readsBeyond, 0, kInfiniBand | kCleanRecord},
    {"beyond.served_reads", servedReadsBeyond, 0, kInfiniBand | kCleanRecord},
};

}  // namespace

constinit const Family kLimits{"limits", kLimitCases};

}  // namespace krping::conform
