// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/memory.hpp"

namespace krping {
namespace {

bool usesDmaKeys(MemoryPolicy policy, u32 access, Memory::Keying keying) {
  const bool remote = (access & ~KP_ACCESS_LOCAL_WRITE) != 0;
  switch (keying) {
    case Memory::Keying::lasting: return policy.globalRkey || (policy.localDmaLkey && !remote);
    case Memory::Keying::postable: return portHas(KP_FEATURE_FAST_REG);
    default: return false;
  }
}

}  // namespace

Status Memory::allocate(const Device& device, MemoryPolicy policy, size_t length, u32 access, Keying keying) {
  access_ = access;
  dmaKeys_ = {device.info().local_dma_lkey, device.info().global_rkey};
  if (usesDmaKeys(policy, access, keying)) {
    const bool mayBeReadSink = device.iwarp() && (access & KP_ACCESS_REMOTE_WRITE) != 0;
    if (mayBeReadSink) dmaKeys_.lkey = dmaKeys_.rkey;
    return Buffer::allocate(device, length, true);
  }

  TRY(checkRegionLimit(device, length));
  TRY(Buffer::allocate(device, length, keying == Keying::managedContiguous));
  if (!portHas(KP_FEATURE_FAST_REG)) return region_.registerNow(device, *this, 0, length, access);

  TRY(region_.allocate(device, pages()));
  region_.nextKey();
  awaitsRegistration_ = keying == Keying::lasting;
  return region_.map(*this, 0, length);
}

Payload Memory::local(size_t offset, size_t length) const {
  return region_.get() != nullptr ? region_.local(offset, length) : byDmaKey(offset, length);
}

RemoteBuffer Memory::advert() const {
  if (region_.get() != nullptr) return region_.advert();
  return {dmaAddress(0), dmaKeys_.rkey, static_cast<u32>(length())};
}

bool Memory::takeRegistration(WorkRequest& request) {
  if (!std::exchange(awaitsRegistration_, false)) return false;
  request = region_.registration(access_);
  return true;
}

}  // namespace krping
