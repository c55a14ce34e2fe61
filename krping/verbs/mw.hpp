// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A memory window: a key of its own for part of a region, which a posted request grants and takes away.
#pragma once

#include "krping/verbs/mr.hpp"

namespace krping {

Status checkWindowSupport(const Device& device, u8 type);

class Window {
 public:
  Status allocate(const Device& device, u8 type);

  // Each of these two takes its request as posted. The region needs KP_ACCESS_WINDOW_BIND, and a window of
  // type 2 must be revoked between two bindings.
  WorkRequest binding(const Region& region, u32 offset, u32 length, u32 access);
  WorkRequest revocation();

  // The last binding, even after its revocation.
  RemoteBuffer advert() const { return advert_; }

  Window* next = nullptr;

 private:
  WorkRequest bindingOf(u64 address, u32 length, u32 access);

  Handle<kp_mw, kp_mw_destroy> mw_;
  kp_mr* region_ = nullptr;
  RemoteBuffer advert_;
  u32 rkey_ = 0;
  u8 type_ = 0;
};

}  // namespace krping
