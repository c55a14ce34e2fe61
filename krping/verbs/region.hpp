// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A memory region and its current keys. Its addresses are made up, so an advert gives no kernel one away.
#pragma once

#include "krping/verbs/buffer.hpp"
#include "krping/verbs/requests.hpp"

namespace krping {

// The low byte of a key is its owner's to change.
constexpr u32 withNextTag(u32 key) { return (key & ~0xffU) | ((key + 1) & 0xffU); }

// Refuses a length that one region cannot hold.
Status checkRegionLimit(const Device& device, u64 length);

class Region {
 public:
  // Fast registration: allocate once; then map, nextKey and post registration(); post invalidation() before
  // the next round, and wait for it before the next map.
  Status allocate(const Device& device, u32 maxPages);
  Status map(const Buffer& buffer, size_t offset, size_t length);
  void nextKey();
  WorkRequest registration(u32 access) const;
  WorkRequest invalidation() const { return WorkRequest::invalidate(keys_.rkey); }

  // In a port without fast registration.
  Status registerNow(const Device& device, const Buffer& buffer, size_t offset, size_t length, u32 access);

  // Offsets count from the region's start.
  Payload local(size_t offset, size_t length) const {
    return {{iova_ + offset, static_cast<u32>(length), keys_.lkey}};
  }
  RemoteBuffer advert() const { return {iova_, keys_.rkey, length_}; }
  kp_mr* get() const { return mr_.get(); }

 private:
  kp_extent cover(const Buffer& buffer, size_t offset, size_t length, u64 base);

  Charge charge_;
  Handle<kp_mr, kp_mr_destroy> mr_;
  kp_keys keys_{};
  u64 iova_ = 0;
  u32 length_ = 0;
};

}  // namespace krping
