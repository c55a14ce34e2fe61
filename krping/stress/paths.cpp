// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/paths.hpp"

namespace krping::stress {

Result<QpPair*> Paths::connect(QpAttr attr) {
  attr.byHand = (repertoire_.has(Aside::byHand) || repertoire_.has(Aside::reset)) && random_.below(2) == 0 &&
                findGid(loopback_.device(), loopback_.source()) &&
                (!loopback_.hasTwoPorts() || findGid(*loopback_.devices()[1], loopback_.address()));
  if (!attr.byHand) return loopback_.connect(attr, attr);
  QpPair* pair = TRY(loopback_.createPair(attr, attr));
  TRY(bringUp(*pair));
  return pair;
}

Status Paths::perhapsRenew(QpPair& pair) {
  constexpr u32 kBatchesPerLife = 4;
  if (!repertoire_.has(Aside::reset) || !pair.requester.connection().attr().byHand ||
      random_.below(kBatchesPerLife) != 0)
    return {};
  for (LoopbackQp* end : {&pair.requester, &pair.responder}) TRY(end->byHand().moveTo(KP_QPS_RESET));
  return bringUp(pair);
}

// The sequence numbers wrap within the first few batches.
Status Paths::bringUp(QpPair& pair) {
  const std::array ends{&pair.requester.byHand(), &pair.responder.byHand()};
  const u32 mtu =
      std::max(std::min(ends[0]->address().mtu, ends[1]->address().mtu) >> random_.below(3), 256U);
  for (size_t side = 0; side < ends.size(); ++side) {
    kp_qp_attr& ours = ends[side]->attr;
    kp_qp_attr& theirs = ends[1 - side]->attr;
    ours.path_mtu = mtu;
    ours.sq_psn = theirs.rq_psn = (1U << 24) - static_cast<u32>(random_.between(1, 32));
    ours.max_rd_atomic = theirs.max_dest_rd_atomic =
        static_cast<u8>(random_.between(1, std::min(ends[0]->address().reads, ends[1]->address().reads)));
  }
  for (ManualConnector* end : ends) TRY(end->advanceTo(KP_QPS_RTS));
  return {};
}

}  // namespace krping::stress
