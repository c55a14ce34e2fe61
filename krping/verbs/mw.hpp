// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An MW: a key of its own for part of an MR, which a posted request grants and takes away.
#pragma once

#include "krping/verbs/mr.hpp"

namespace krping {

Status checkMwSupport(const Device& device, u8 type);

class Mw {
 public:
  Status allocate(const Device& device, u8 type);

  // Each of these two takes its request as posted. The MR needs KP_ACCESS_MW_BIND, and an MW of
  // type 2 must be revoked between two bindings.
  WorkRequest binding(const Mr& mr, u32 offset, u32 length, u32 access);
  WorkRequest revocation();

  // The last binding, even after its revocation.
  RemoteBuffer advert() const { return advert_; }

  Mw* next = nullptr;

 private:
  WorkRequest bindingOf(u64 address, u32 length, u32 access);

  Handle<kp_mw, kp_mw_destroy> mw_;
  kp_mr* mr_ = nullptr;
  RemoteBuffer advert_;
  u32 rkey_ = 0;
  u8 type_ = 0;
};

}  // namespace krping
