// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Zeroed, DMA-mapped pages with guard bytes on both sides of the data. Offsets count from the data.
#pragma once

#include "krping/verbs/device.hpp"

namespace krping {

// Part of a buffer, which belongs to the CPU while this lives.
class [[nodiscard]] CpuAccess : Pinned {
 public:
  CpuAccess(kp_buffer* buffer, u8* start, size_t offset, size_t length)
      : buffer_(buffer), start_(start), offset_(offset), length_(length) {
    kp_buffer_sync_for_cpu(buffer_, offset_, length_);
  }
  ~CpuAccess() { kp_buffer_sync_for_device(buffer_, offset_, length_); }

  Bytes bytes() const { return {start_ + offset_, length_}; }

 private:
  kp_buffer* buffer_;
  u8* start_;
  size_t offset_;
  size_t length_;
};

class Buffer : Pinned {
 public:
  static constexpr size_t kGuardBytes = 128;  // no cache line is longer

  // Data that does not fit in one page with its guards starts on a page boundary.
  Status allocate(const Device& device, size_t length, kp_buffer_kind kind = KP_BUFFER_SCATTERED);
  // Scattered in pages of that size, on one of which the data starts.
  Status allocateLarge(const Device& device, size_t length, size_t pageSize);
  // Refuses a length that one contiguous buffer cannot hold.
  static Status checkContiguous(const Device& device, size_t length);

  size_t length() const { return length_; }
  // How many pages an MR needs for the whole of the data.
  u32 pages() const;

  CpuAccess cpu(size_t offset, size_t length) const {
    return {buffer_.get(), start_, lead_ + offset, length};
  }
  CpuAccess cpu() const { return cpu(0, length_); }
  // For memory that the device may be writing: handing it back could undo that write.
  ConstBytes peek(size_t offset, size_t length) const {
    kp_buffer_sync_for_cpu(buffer_.get(), lead_ + offset, length);
    return {start_ + (lead_ + offset), length};
  }

  Status checkGuards(const char* what) const;

  u64 cpuAddress(size_t offset) const;
  u64 dmaAddress(size_t offset) const { return kp_buffer_dma_address(buffer_.get(), lead_ + offset); }
  // The extent's iova is `base` plus the offset's place in its page.
  kp_extent extent(size_t offset, size_t length, u64 base = 0) const;

 private:
  Status charge(size_t pageCount);
  void adopt();

  Charge charge_;
  Handle<kp_buffer, kp_buffer_destroy> buffer_;
  u8* start_ = nullptr;
  size_t lead_ = 0;
  size_t length_ = 0;
};

}  // namespace krping
