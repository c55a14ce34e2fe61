// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/memory.hpp"

#include <algorithm>

#include "krping/base/math.hpp"

namespace krping {
namespace {

// Has bits in both halves, so that a driver which keeps only 32 of them goes wrong.
constexpr u64 kIovaBase = 0x0000'6b72'7000'0000;

bool isRemote(u32 access) { return (access & ~KP_ACCESS_LOCAL_WRITE) != 0; }

bool usesDmaKeys(const Device& device, MemoryPolicy policy, u32 access, Memory::Keying keying) {
  switch (keying) {
    case Memory::Keying::lasting:
      return policy.globalRkey || ((policy.localDmaLkey || !device.hasMrs()) && !isRemote(access));
    case Memory::Keying::postable: return backendHas(KP_FEATURE_FAST_REG);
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

  if (!device.hasMrs()) return device.require(keying == Keying::lasting ? KP_OP_WRITE : KP_OP_REG_MR);
  if (keying == Keying::lasting && length > device.maxMrLength())
    return allocateInLargePages(device, length, TRY(pageSizeFor(device, length)));
  TRY(checkMrLimit(device, length));
  TRY(Buffer::allocate(device, length,
                       keying == Keying::managedContiguous ? KP_BUFFER_CONTIGUOUS : KP_BUFFER_SCATTERED));
  if (!backendHas(KP_FEATURE_FAST_REG)) return mr_.registerNow(device, *this, 0, length, access);

  TRY(mr_.allocate(device, pages()));
  mr_.nextKey();
  awaitsRegistration_ = keying == Keying::lasting;
  return map(0, length);
}

Status Memory::allocateInLargePages(const Device& device, size_t length, size_t pageSize) {
  TRY(allocateLarge(device, length, pageSize));
  Array<kp_extent> pieces;
  TRY(pieces.allocate(divideRoundingUp(length, pageSize)));
  for (size_t at = 0; at < length; at += pageSize)
    pieces[at / pageSize] = extent(at, std::min(pageSize, length - at));

  TRY(mr_.allocate(device, static_cast<u32>(pieces.size())));
  mr_.nextKey();
  const u32 taken = TRY(mr_.mapList(pieces.span(), 0, static_cast<u32>(pageSize)));
  if (taken != pieces.size() || mr_.advert().length != length)
    return fail(EIO, "map_mr_sg took {} of {} pages of {} bytes, as an MR of {} bytes", taken, pieces.size(),
                pageSize, mr_.advert().length);
  if (isRemote(access_)) mr_.moveTo(kIovaBase);
  awaitsRegistration_ = true;
  return {};
}

Status Memory::map(size_t offset, size_t length) {
  return mr_.map(*this, offset, length, isRemote(access_) ? std::optional(kIovaBase) : std::nullopt);
}

Status Memory::addSpareMrs(const Device& device, u32 count) {
  TRY(spares_.allocate(count));
  for (Mr& spare : spares_) {
    std::swap(mr_, spare);
    TRY(mr_.allocate(device, pages()));
    TRY(map(0, length()));
    ++mappedMrs_;
  }
  return {};
}

Status Memory::mapMrs() {
  if (!needsMapping()) return {};
  TRY(mr_.mapAgain());
  for (Mr& spare : spares_) TRY(spare.mapAgain());
  mappedMrs_ = 1 + spares_.size();
  return {};
}

void Memory::turnToMappedMr() {
  if (--mappedMrs_ < spares_.size()) std::swap(mr_, spares_[mappedMrs_]);
}

Payload Memory::local(size_t offset, size_t length) const {
  return mr_.get() != nullptr ? mr_.local(offset, length) : byDmaKey(offset, length);
}

RemoteBuffer Memory::advert() const {
  if (mr_.get() != nullptr) return mr_.advert();
  return {dmaAddress(0), dmaKeys_.rkey, static_cast<u32>(length())};
}

bool Memory::takeRegistration(WorkRequest& request) {
  if (!std::exchange(awaitsRegistration_, false)) return false;
  request = mr_.registration(access_);
  return true;
}

}  // namespace krping
