// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// CQs: the one that a QP has to itself, and those that several share.
#pragma once

#include <atomic>

#include "krping/verbs/device.hpp"

namespace krping {

class Qp;

class Cq : Pinned {
 public:
  // Any vector will do: it is taken modulo the device's count.
  Status create(const Device& device, kp_cq_attr attr);
  void destroy() { cq_.reset(); }

  kp_cq* get() const { return cq_.get(); }
  bool polled() const { return polled_; }
  u32 events() const { return kp_cq_events(get()); }

 private:
  Charge charge_;
  Handle<kp_cq, kp_cq_destroy> cq_;
  bool polled_ = false;
};

// A completion finds its QP through its request, so that a driver which names the wrong one is caught. Every
// Qp that has joined must outlive this. If it is polled, they all belong to one thread.
class SharedCq : public Cq {
 public:
  ~SharedCq() { destroy(); }

  // The callback is its own.
  Status create(const Device& device, kp_cq_attr attr);
  // Refuses a QP that could overrun it.
  Status reserve(u32 entries);
  void overcommit() { room_ = ~0U; }
  void join(Qp& qp);

  bool held = false;  // only its owner polls it, until its QPs close
  SharedCq* next = nullptr;

 private:
  static void dispatch(void* context, const kp_wc* wc);
  Qp* named(const Wc& wc) const;

  u32 room_ = 0;
  std::atomic<Qp*> newest_ = nullptr;
};

}  // namespace krping
