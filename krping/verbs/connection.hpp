// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QP with all that must end in step with it: its memory, its MWs, and its rdma_cm identifier if it has one.
#pragma once

#include <krping/dc.h>

#include "krping/verbs/cm_connector.hpp"
#include "krping/verbs/mw.hpp"

namespace krping {

class Connection : public Qp {
 public:
  explicit Connection(Pd& pd) : Qp(pd), cm_(*this, pd) {}
  ~Connection() { destroyQueues(); }
  Status init();

  // Setting up, from a thread.
  CmConnector& cm() { return cm_; }
  const CmConnector& cm() const { return cm_; }
  Status createQp(const QpAttr& attr);
  Result<Memory*> allocate(size_t length, u32 access, Memory::Keying keying = Memory::Keying::lasting);
  Result<Mw*> allocateMw(u8 type);
  // In place of a QP, before accept(). The memory's addresses are the CPU's.
  Result<kp_dc_address> openDcTarget(const Buffer& buffer, u32 access);
  // All that was allocated, which lives until the QP is gone.
  const List<Memory>& memory() const { return memory_; }

  bool peerLeft() const { return cm_.peerLeft(); }
  Status health() const;

  // Ending, in this order, with drained() in between.
  void disconnect();
  void destroyQueues();

  Connection* next = nullptr;

 private:
  CmConnector cm_;
  List<Mw> mws_;

  // Destroyed from the bottom up, after the queues.
  Charge charge_;
  List<Memory> memory_;
  Handle<kp_dc_target, kp_dc_target_close> dcTarget_;
};

}  // namespace krping
