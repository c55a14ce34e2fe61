// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An MR and its current keys.
#pragma once

#include "krping/verbs/buffer.hpp"

namespace krping {

// The low byte of a key is its owner's to change.
constexpr u32 withNextTag(u32 key) { return (key & ~0xffU) | ((key + 1) & 0xffU); }

// Refuses a length that one MR cannot hold.
Status checkMrLimit(const Device& device, u64 length);
// The smallest pages in which one MR can hold it. It refuses as that does if the device has none.
Result<size_t> pageSizeFor(const Device& device, u64 length);

class Mr {
 public:
  // Fast registration: allocate once; then map, nextKey and post registration(); post invalidation() before
  // the next registration.
  Status allocate(const Device& device, u32 maxPages);
  Status allocateForGaps(const Device& device, u32 maxPieces);
  // These may sleep, and no request may be using the MR. A mapping serves one registration.
  // `base` gives its first page another address than the driver's. Only the rkey need follow that, unless the
  // device is iWARP.
  Status map(const Buffer& buffer, size_t offset, size_t length, std::optional<u64> base = {});
  // As the last map(), if that has served.
  Status mapAgain();
  // As kp_mr_map_list(). Gives the entries that the driver took.
  Result<u32> mapList(std::span<const kp_extent> pieces, u32 skip, u32 pageSize = 0);
  // Once mapped: as `base` for map(), for an MR that starts on a page.
  void moveTo(u64 iova);
  void nextKey();
  WorkRequest registration(u32 access);
  WorkRequest invalidation() const { return WorkRequest::invalidate(keys_.rkey); }

  // In a backend without fast registration.
  Status registerNow(const Device& device, const Buffer& buffer, size_t offset, size_t length, u32 access);

  // Offsets count from the MR's start.
  Payload local(size_t offset, size_t length) const {
    return {{iova_ + offset, static_cast<u32>(length), keys_.lkey}};
  }
  RemoteBuffer advert() const { return {iova_, keys_.rkey, static_cast<u32>(extent_.length)}; }
  u64 mappedAddress() const { return mappedAt_; }
  kp_mr* get() const { return mr_.get(); }

 private:
  Charge charge_;
  Handle<kp_mr, kp_mr_destroy> mr_;
  kp_keys keys_{};
  kp_extent extent_{};
  u64 iova_ = 0;
  u64 mappedAt_ = 0;
  bool moved_ = false;
  bool mapped_ = false;
};

}  // namespace krping
