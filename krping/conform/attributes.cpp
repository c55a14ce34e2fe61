// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP's attributes read back as they were given, and do what they say.

#include "krping/conform/fixture.hpp"

namespace krping::conform {
namespace {

constexpr u32 kRemoteAccess = KP_ACCESS_REMOTE_WRITE | KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_ATOMIC;

// Every number differs from the others, so that a driver which mixes two up is caught.
Result<kp_qp_attr> connectAndQuery(Fixture& test, kp_qp_type type, u32 mask) {
  TRY(test.createPair(type));
  kp_qp_attr& attr = test.requester.attr();
  attr.timeout = 19;
  attr.retry_cnt = 5;
  attr.rnr_retry = 6;
  attr.min_rnr_timer = 17;
  attr.max_rd_atomic = std::min<u8>(attr.max_rd_atomic, 2);  // a device may round up to a power of two
  attr.max_dest_rd_atomic = std::min<u8>(attr.max_dest_rd_atomic, 4);
  attr.ah_attr.hop_limit = 37;
  attr.ah_attr.traffic_class = 0x28;
  attr.ah_attr.flow_label = 0x54321;
  TRY(test.bringUp());
  test.doing().append("querying a connected QP");
  return test.requester.connection().query(mask);
}

template <kp_qp_attr_mask mask, auto field, kp_qp_type type = KP_QP_RC>
Status readsBack(Fixture& test) {
  const kp_qp_attr found = TRY(connectAndQuery(test, type, mask));
  return expectValue("the attribute", test.requester.attr().*field, found.*field);
}

Status ownPathReadsBack(Fixture& test) {
  const kp_qp_attr found = TRY(connectAndQuery(test, KP_QP_RC, KP_QP_AV));
  return expectSamePath(test.requester.attr().ah_attr, found.ah_attr);
}

Status accessReadsBack(Fixture& test) {
  TRY(test.connectByHand());
  for (const u32 access : {u32{KP_ACCESS_REMOTE_READ}, u32{KP_ACCESS_REMOTE_WRITE}, 0U}) {
    test.requester.attr().qp_access_flags = access;
    TRY(test.requester.moveTo(KP_QPS_RTS, KP_QP_ACCESS_FLAGS));
    const kp_qp_attr found = TRY(test.requester.connection().query(KP_QP_ACCESS_FLAGS));
    TRY(expectValue("qp_access_flags", access, found.qp_access_flags & kRemoteAccess));
  }
  return {};
}

// One attribute changes, and those that the mask does not name are left as they are.
Status onlyTheMaskCounts(Fixture& test) {
  constexpr u32 kWatched = KP_QP_MIN_RNR_TIMER | KP_QP_TIMEOUT | KP_QP_PATH_MTU | KP_QP_DEST_QPN |
                           KP_QP_ACCESS_FLAGS | KP_QP_STATE;
  const auto [near, far] = TRY(test.registered(kWord));
  const kp_qp_attr before = TRY(connectAndQuery(test, KP_QP_RC, kWatched));
  test.doing().append("changing min_rnr_timer alone");
  TRY(test.requester.connection().modify({.min_rnr_timer = 9}, KP_QP_MIN_RNR_TIMER));
  const kp_qp_attr after = TRY(test.requester.connection().query(kWatched));
  TRY(expectValue("min_rnr_timer", 9, after.min_rnr_timer));
  TRY(expectValue("qp_state", KP_QPS_RTS, after.qp_state));
  TRY(expectValue("timeout", before.timeout, after.timeout));
  TRY(expectValue("path_mtu", before.path_mtu, after.path_mtu));
  TRY(expectValue("dest_qp_num", before.dest_qp_num, after.dest_qp_num));
  TRY(expectValue("qp_access_flags", before.qp_access_flags, after.qp_access_flags));
  return test.requester.transfer(KP_OP_SEND, near, far);
}

template <kp_qp_cap kp_qp_attr::* cap>
Status capacityReadsBack(Fixture& test) {
  QpAttr attr = test.usualAttr();
  attr.recvDepth = 2 * attr.sendDepth + 5;
  attr.sendSges = 1;
  attr.recvSges = std::min(attr.recvSges, test.device().info().max_recv_sge);
  TRY(test.connect(attr));
  test.doing().append("querying a QP's capacity");
  const kp_qp_cap found = TRY(test.requester.connection().query(KP_QP_CAP)).*cap;
  TRY(expectAtLeast("max_send_wr", attr.sendDepth + Qp::kReservedSlots, found.max_send_wr));
  TRY(expectAtLeast("max_recv_wr", attr.recvDepth + Qp::kReservedSlots, found.max_recv_wr));
  TRY(expectAtLeast("max_send_sge", attr.sendSges, found.max_send_sge));
  TRY(expectAtLeast("max_recv_sge", attr.recvSges, found.max_recv_sge));
  return expectAtLeast("max_inline_data", test.inlineBytes(), found.max_inline_data);
}

Status signallingReadsBack(Fixture& test) {
  QpAttr all = test.usualAttr();
  all.signalAll = true;
  TRY(test.connect(all, test.usualAttr()));
  test.doing().append("querying sq_sig_type");
  TRY(expectValue("IB_SIGNAL_ALL_WR", 1,
                  TRY(test.requester.connection().query(KP_QP_CAP)).signal_all ? 1 : 0));
  return expectValue("IB_SIGNAL_ALL_WR", 0,
                     TRY(test.responder.connection().query(KP_QP_CAP)).signal_all ? 1 : 0);
}

// The MR has every right, so only the responder's QP can refuse.
template <bool later>
Status accessFlagsAct(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  const u32 needed = kVerbs[test.opcode()].remoteAccess;
  TRY(test.createPair());
  test.responder.attr().qp_access_flags = later ? needed : kRemoteAccess & ~needed;
  TRY(test.bringUp());
  if (later) {
    TRY(test.requester.transfer(test.opcode(), near, far));
    test.responder.attr().qp_access_flags = kRemoteAccess & ~needed;
    TRY(test.responder.moveTo(KP_QPS_RTS, KP_QP_ACCESS_FLAGS));
  }
  TRY(test.requester.queue(test.opcode(), near, far));
  return test.requester.runImpossible();
}

Status oneReadAtATime(Fixture& test) {
  constexpr u32 kRequests = 9;
  const u32 length = test.tries(kAtomics) ? kWord : test.mtu() + kWord;
  const auto [near, far] = TRY(test.registered(kRequests * length));
  for (const u8 depth : {1, 3}) {
    TRY(test.createPair());
    test.requester.attr().max_rd_atomic = test.responder.attr().max_dest_rd_atomic =
        std::min(depth, test.requester.attr().max_rd_atomic);
    TRY(test.bringUp());
    const u8 serves = TRY(test.responder.connection().query(KP_QP_MAX_DEST_RD_ATOMIC)).max_dest_rd_atomic;
    TRY(expectAtLeast("max_dest_rd_atomic", test.responder.attr().max_dest_rd_atomic, serves));
    for (u32 at = 0; at < near.length; at += length)
      TRY(test.requester.queue(test.opcode(), near.part(at, length), far.part(at, length)));
    TRY(test.requester.run());
  }
  return {};
}

Status noResponderResources(Fixture& test) {
  const auto [near, far] = TRY(test.registered(kWord));
  TRY(test.createPair());
  test.responder.attr().max_dest_rd_atomic = 0;
  test.requester.giveUpSoon();
  TRY(test.bringUp());
  TRY(test.requester.queue(test.opcode(), near, far));
  return test.requester.runImpossible();
}

constexpr Case kAttributeCases[] = {
    {"cap", capacityReadsBack<&kp_qp_attr::cap>},
    {"init_cap", capacityReadsBack<&kp_qp_attr::init_cap>},
    {"sq_sig_type", signallingReadsBack},
    {"port", readsBack<KP_QP_PORT, &kp_qp_attr::port_num>, 0, kInfiniBand},
    {"pkey_index", readsBack<KP_QP_PKEY_INDEX, &kp_qp_attr::pkey_index>, 0, kInfiniBand},
    {"qkey", readsBack<KP_QP_QKEY, &kp_qp_attr::qkey, KP_QP_UD>, 0, kInfiniBand},
    {"rq_psn", readsBack<KP_QP_RQ_PSN, &kp_qp_attr::rq_psn>, 0, kInfiniBand},
    {"sq_psn", readsBack<KP_QP_SQ_PSN, &kp_qp_attr::sq_psn>, 0, kInfiniBand},
    {"timeout", readsBack<KP_QP_TIMEOUT, &kp_qp_attr::timeout>, 0, kInfiniBand},
    {"retry_cnt", readsBack<KP_QP_RETRY_CNT, &kp_qp_attr::retry_cnt>, 0, kInfiniBand},
    {"rnr_retry", readsBack<KP_QP_RNR_RETRY, &kp_qp_attr::rnr_retry>, 0, kInfiniBand},
    {"min_rnr_timer", readsBack<KP_QP_MIN_RNR_TIMER, &kp_qp_attr::min_rnr_timer>, 0, kInfiniBand},
    {"max_rd_atomic", readsBack<KP_QP_MAX_QP_RD_ATOMIC, &kp_qp_attr::max_rd_atomic>, 0, kInfiniBand},
    {"max_dest_rd_atomic", readsBack<KP_QP_MAX_DEST_RD_ATOMIC, &kp_qp_attr::max_dest_rd_atomic>, 0,
     kInfiniBand},
    {"path", ownPathReadsBack, 0, kInfiniBand},
    {"access", accessReadsBack, 0, kInfiniBand},
    {"mask", onlyTheMaskCounts, 0, kInfiniBand},
    {"no_access", accessFlagsAct<false>, kByRkey, kInfiniBand},
    {"lost_access", accessFlagsAct<true>, kByRkey, kInfiniBand},
    {"few_reads", oneReadAtATime, kRead | kFetchAdd, kInfiniBand},
    {"no_resources", noResponderResources, kRead, kInfiniBand | kCleanRecord},
};

}  // namespace

constinit const Family kAttributes{"attributes", kAttributeCases};

}  // namespace krping::conform
