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

Status ManualConnector::moveTo(kp_qp_state state, const std::array<u32, 3>& masks) {
  attr_.qp_state = state;
  return qp_.modify(attr_, KP_QP_STATE | masks[qp_.attr().type]);
}

Status ManualConnector::init(const kp_address& local, u32 firstPsn) {
  const kp_device_info& info = qp_.device().info();
  const u32 reads =
      std::min({qp_.attr().reads, info.max_responder_resources, info.max_initiator_depth, 255U});
  gid_ = TRY(findGid(qp_.device(), local));
  own_ = {gid_.address, qp_.number(), firstPsn, kQkey, info.mtu, static_cast<u8>(reads)};

  attr_.qkey = kQkey;
  attr_.qp_access_flags = KP_ACCESS_REMOTE_WRITE;
  if (qp_.attr().type == KP_QP_RC) attr_.qp_access_flags |= KP_ACCESS_REMOTE_READ | KP_ACCESS_REMOTE_ATOMIC;
  return moveTo(KP_QPS_INIT,
                {kPartition | KP_QP_ACCESS_FLAGS, kPartition | KP_QP_ACCESS_FLAGS, kPartition | KP_QP_QKEY});
}

Status ManualConnector::connect(const QpAddress& peer, u8 ackTimeout) {
  attr_.ah_attr = gid_.pathTo(peer.port);
  attr_.path_mtu = std::min(own_.mtu, peer.mtu);
  attr_.dest_qp_num = peer.number;
  attr_.rq_psn = peer.firstPsn;
  attr_.max_dest_rd_atomic = own_.reads;
  attr_.min_rnr_timer = kRnrTimer640us;
  TRY(moveTo(KP_QPS_RTR, {kPath | KP_QP_MAX_DEST_RD_ATOMIC | KP_QP_MIN_RNR_TIMER, kPath, 0}));

  attr_.sq_psn = own_.firstPsn;
  attr_.max_rd_atomic = std::min(own_.reads, peer.reads);
  attr_.timeout = ackTimeout;
  attr_.retry_cnt = kTransportRetries;
  attr_.rnr_retry = qp_.attr().rnrRetries;
  TRY(moveTo(KP_QPS_RTS, {KP_QP_SQ_PSN | kRetries | KP_QP_MAX_QP_RD_ATOMIC, KP_QP_SQ_PSN, KP_QP_SQ_PSN}));
  return qp_.attr().type == KP_QP_UD ? qp_.aim(attr_.ah_attr, peer.number, peer.qkey) : Status();
}

}  // namespace krping
