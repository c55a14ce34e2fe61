// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/connection.hpp"

#include "krping/verbs/footprint.hpp"

namespace krping {

Status Connection::init() {
  TRY(charge_.add(kBytesPerConnection, "a connection"));
  return Qp::init();
}

Status Connection::createQp(const QpAttr& attr) {
  if (attr.ackTimeout) TRY(checkCall(kp_cm_set_ack_timeout(cm_.get(), *attr.ackTimeout), "set_ack_timeout"));
  return create(attr, cm_.get(), cm_.passive());
}

Result<Memory*> Connection::allocate(size_t length, u32 access, Memory::Keying keying) {
  Owned<Memory> memory = TRY(make<Memory>());
  TRY(memory->allocate(device(), pd_.policy, length, access, keying));
  return &memory_.push(std::move(memory));
}

Result<Mw*> Connection::allocateMw(u8 type) {
  Owned<Mw> mw = TRY(make<Mw>());
  TRY(mw->allocate(device(), type));
  return &mws_.push(std::move(mw));
}

Result<kp_dc_address> Connection::openDcTarget(const Buffer& buffer, u32 access) {
  const kp_extent extent = buffer.extent(0, buffer.length(), buffer.cpuAddress(0) & ~(kp_page_size() - 1));
  kp_dc_address address{};
  TRY(checkTransportCall(krping::create(dcTarget_, kp_dc_target_open, cm_.get(), &extent, access, &address),
                         "creating a DC target", device(), KP_QP_DC_INITIATOR));
  return address;
}

Status Connection::health() const {
  const Guard guard(lock());
  if (closing_) return {};
  // A refusal flushes the queues, at times before the connection manager reports it.
  if (failure_ && !(cm_.awaitsAnswer() && failure_->isSecondary())) return Failure(*failure_);
  if (peerLeft() && !expectsErrors_) return secondary(fail(ECONNRESET, "the peer disconnected"));
  return {};
}

void Connection::disconnect() {
  if (!endCallbacks()) return;
  cm_.disconnect();
  flush();
}

void Connection::destroyQueues() {
  cm_.destroy();
  mws_.clear();
  destroy();
}

}  // namespace krping
