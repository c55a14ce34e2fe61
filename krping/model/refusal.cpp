// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/model/refusal.hpp"

namespace krping::model {
namespace {

bool badAccess(const Wr& wr) {
  return wr.violation == Violation::protection || wr.violation == Violation::outOfBounds;
}

// What may have been placed by the time that the violation is met.
MrRanges sinksReachedBy(const Wr& wr, bool iwarp, u32 mtu) {
  const MrRanges sinks = wr.at(wr.verb().sink);
  if (wr.violation == Violation::shortReceive || wr.violation == Violation::keyChange) return sinks;
  if (!badAccess(wr)) return {};

  // A READ names its whole source at once, and an InfiniBand WRITE its whole target.
  const bool namedAtOnce = wr.flawed == Place::remote && (wr.fetches() || !iwarp);
  const bool metLate = wr.violation == Violation::outOfBounds && !namedAtOnce;
  if (wr.flawed == wr.verb().sink) return metLate ? sinks : MrRanges(sinks.first(sinks.size() - 1));
  // A packet leaves whole or not at all.
  return wr.length > mtu && (metLate || wr.at(wr.flawed).size() > 1) ? sinks : MrRanges();
}

}  // namespace

Refusal::Refusal(const Wr& wr, const kp_device_info& device) {
  if (wr.violation == Violation::none) return;
  const bool iwarp = (device.capabilities & KP_CAP_IWARP) != 0;
  const bool own = wr.flawed == Place::local;
  const bool ofReceive = wr.flawed == Place::receive;

  sendMayFailAtThePost = own || wr.violation == Violation::misaligned;
  receiveMayFailAtThePost = ofReceive && badAccess(wr);
  if (wr.refusedAtThePost) return;

  if (!own && wr.violation == Violation::keyChange)
    notice = Notice::none;  // the message may be acknowledged before its key is looked at
  else if (!own && iwarp && !wr.fetches())
    notice = Notice::disconnect;
  receiveFails = !own && wr.takesReceive() && wr.violation != Violation::noReceive;

  if (badAccess(wr) && own) usualStatus = KP_WC_LOC_PROT_ERR;
  if (badAccess(wr) && ofReceive) usualReceiveStatus = KP_WC_LOC_PROT_ERR;
  if (wr.violation == Violation::shortReceive) usualReceiveStatus = KP_WC_LOC_LEN_ERR;
  // These follow from InfiniBand's NAK codes.
  if (!iwarp) {
    if (badAccess(wr) && !own) status = ofReceive ? KP_WC_REM_OP_ERR : KP_WC_REM_ACCESS_ERR;
    if (wr.violation == Violation::misaligned) status = KP_WC_REM_INV_REQ_ERR;
    if (wr.violation == Violation::noReceive) status = KP_WC_RNR_RETRY_EXC_ERR;
    if (wr.violation == Violation::shortReceive) usualStatus = KP_WC_REM_INV_REQ_ERR;
  }

  sinksReached = sinksReachedBy(wr, iwarp, device.mtu);
  // The peer has acted before the result finds no place.
  if (wr.atomic() && own) atomicTargetReached = wr.at(Place::remote);
}

void Refusal::acceptPartialEffect() const {
  for (const MrRanges list : {sinksReached, atomicTargetReached})
    for (const MrRange& range : list) {
      const MrRange inside = range.mr != nullptr ? range.insideMr() : range;
      range.shadow->acceptAsItIs(inside.offset, inside.length);
    }
}

}  // namespace krping::model
