// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/memory.hpp"

namespace krping {
namespace {

// Has bits in both halves, so that a driver which keeps only 32 of them goes wrong.
constexpr u64 kIovaBase = 0x0000'6b72'7000'0000;

bool isRemote(u32 access) { return (access & ~KP_ACCESS_LOCAL_WRITE) != 0; }

bool usesDmaKeys(const Device& device, MemoryPolicy policy, u32 access, Memory::Keying keying) {
  switch (keying) {
    case Memory::Keying::lasting:
      return policy.globalRkey || ((policy.localDmaLkey || !device.hasRegions()) && !isRemote(access));
    case Memory::Keying::postable: return portHas(KP_FEATURE_FAST_REG);
    default: return false;
  }
}

}  // namespace

Status Memory::allocate(const Device& device, MemoryPolicy policy, size_t length, u32 access, Keying keying) {
  access_ = access;
  dmaKeys_ = {device.info().local_dma_lkey, device.info().global_rkey};
  if (keying == Keying::unmapped) return Buffer::allocate(device, length, KP_BUFFER_UNMAPPED);
  if (usesDmaKeys(device, policy, access, keying)) {
    const bool mayBeReadSink = device.iwarp() && (access & KP_ACCESS_REMOTE_WRITE) != 0;
    if (mayBeReadSink) dmaKeys_.lkey = dmaKeys_.rkey;
    return Buffer::allocate(device, length, KP_BUFFER_CONTIGUOUS);
  }

  if (!device.hasRegions()) return device.require(keying == Keying::lasting ? KP_OP_WRITE : KP_OP_REG_MR);
  TRY(checkRegionLimit(device, length));
  TRY(Buffer::allocate(device, length,
                       keying == Keying::managedContiguous ? KP_BUFFER_CONTIGUOUS : KP_BUFFER_SCATTERED));
  if (!portHas(KP_FEATURE_FAST_REG)) return region_.registerNow(device, *this, 0, length, access);

  TRY(region_.allocate(device, pages()));
  region_.nextKey();
  awaitsRegistration_ = keying == Keying::lasting;
  return map(0, length);
}

Status Memory::map(size_t offset, size_t length) {
  return region_.map(*this, offset, length, isRemote(access_) ? std::optional(kIovaBase) : std::nullopt);
}

Status Memory::addSpareRegions(const Device& device, u32 count) {
  TRY(spares_.allocate(count));
  for (Region& spare : spares_) {
    std::swap(region_, spare);
    TRY(region_.allocate(device, pages()));
    TRY(map(0, length()));
    ++mappedRegions_;
  }
  return {};
}

Status Memory::mapRegions() {
  if (!needsMapping()) return {};
  TRY(region_.mapAgain());
  for (Region& spare : spares_) TRY(spare.mapAgain());
  mappedRegions_ = 1 + spares_.size();
  return {};
}

void Memory::turnToMappedRegion() {
  if (--mappedRegions_ < spares_.size()) std::swap(region_, spares_[mappedRegions_]);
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
