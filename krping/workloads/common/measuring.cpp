// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/common/measuring.hpp"

#include <algorithm>

#include "krping/workloads/common/operation.hpp"

namespace krping {
namespace {

// A test's queues may need a few times its txdepth.
constexpr u32 kQueueHeadroom = 4;

}  // namespace

Status fitToDevice(Config& config, const Device& device) {
  if (config.memMode != MemMode::dma) TRY(pageSizeFor(device, config.size));
  if (!config.given(Setting::txdepth)) {
    const u32 room = std::min(device.info().max_qp_wr, device.info().max_cqe / 2) / kQueueHeadroom;
    config.txdepth = std::max({std::min(config.txdepth, room), config.postList, config.cqMod, 1U});
  }
  return {};
}

Status checkPeerBuffer(const PeerBuffer& peer, u64 length) {
  if (peer.slots != 0 && peer.buffer.length >= length) return {};
  return fail(EPROTO, "the peer offered {} slots in {} bytes, where the test needs {} bytes", peer.slots,
              peer.buffer.length, length);
}

Status PassiveTarget::prepare() {
  memory_ = TRY(connection_.allocate(config_.size, access_));
  // Whoever reads it expects the server's transfer 0. Otherwise zeros show best that nothing has landed.
  if (!isWritten() || config_.validate) fillSource(config_, index_, 0, memory_->cpu().bytes());
  return {};
}

Status PassiveTarget::checkLanding(Role driver) const {
  if (!isWritten()) return {};
  return patternOf(config_, index_, driver, 0).checkLanded(memory_->peek(0, config_.size));
}

}  // namespace krping
