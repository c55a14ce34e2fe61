// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/manual_connector.hpp"

#include <algorithm>

namespace krping {
namespace {

constexpr u32 kQkey = 0x4b525047;  // one with its top bit set is privileged
constexpr u8 kRnrTimer640us = 12;

constexpr u32 kPartition = KP_QP_PKEY_INDEX | KP_QP_PORT;
constexpr u32 kPath = KP_QP_AV | KP_QP_PATH_MTU | KP_QP_DEST_QPN | KP_QP_RQ_PSN;
constexpr u32 kRetries = KP_QP_TIMEOUT | KP_QP_RETRY_CNT | KP_QP_RNR_RETRY;

}  // namespace

u32 ManualConnector::maskFor(kp_qp_state state) const {
  const auto byType = [this](u32 rc, u32 uc, u32 ud) { return std::array{rc, uc, ud}[qp_.attr().type]; };
  switch (state) {
    case KP_QPS_INIT: return kPartition | byType(KP_QP_ACCESS_FLAGS, KP_QP_ACCESS_FLAGS, KP_QP_QKEY);
    case KP_QPS_RTR: return byType(kPath | KP_QP_MAX_DEST_RD_ATOMIC | KP_QP_MIN_RNR_TIMER, kPath, 0);
    case KP_QPS_RTS: return KP_QP_SQ_PSN | byType(kRetries | KP_QP_MAX_QP_RD_ATOMIC, 0, 0);
    default: return 0;
  }
}

Status ManualConnector::moveTo(kp_qp_state state, u32 mask) {
  attr.qp_state = state;
  TRY(qp_.modify(attr, KP_QP_STATE | mask));
  state_ = state;
  return {};
}

Status ManualConnector::advanceTo(kp_qp_state state) {
  while (state_ < state) TRY(moveTo(static_cast<kp_qp_state>(state_ + 1)));
  return {};
}

void ManualConnector::prepare(const LocalGid& gid, u32 firstPsn) {
  const kp_device_info& info = qp_.device().info();
  const u32 reads =
      std::min({qp_.attr().reads, info.max_responder_resources, info.max_initiator_depth, 255U});
  gid_ = gid;
  own_ = {gid_.address, qp_.number(), firstPsn, kQkey, info.mtu, static_cast<u8>(reads)};

  attr.port_num = static_cast<u8>(info.port);
  attr.qkey = kQkey;
  attr.qp_access_flags = KP_ACCESS_REMOTE_WRITE;
  if (qp_.attr().type == KP_QP_RC) attr.qp_access_flags |= KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_ATOMIC;
  attr.sq_psn = firstPsn;
  attr.max_dest_rd_atomic = own_.reads;
  attr.min_rnr_timer = kRnrTimer640us;
  attr.retry_cnt = qp_.attr().retries;
  attr.rnr_retry = qp_.attr().rnrRetries;
}

Status ManualConnector::aim(const QpAddress& peer, u8 ackTimeout) {
  attr.ah_attr = gid_.pathTo(peer.port);
  attr.path_mtu = std::min(own_.mtu, peer.mtu);
  attr.dest_qp_num = peer.number;
  attr.rq_psn = peer.firstPsn;
  attr.max_rd_atomic = std::min(own_.reads, peer.reads);
  attr.timeout = ackTimeout;
  return qp_.attr().type == KP_QP_UD ? qp_.aim(attr.ah_attr, peer.number, peer.qkey) : Status();
}

}  // namespace krping
