// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/buffer.hpp"

#include <algorithm>

#include "krping/base/math.hpp"

namespace krping {
namespace {

constexpr u8 kGuardValue = 0xc5;
constexpr u64 kBytesPerBuffer = 512;
constexpr u64 kBytesPerMapping = 32;

size_t leadFor(size_t length) {
  return length + 2 * Buffer::kGuardBytes <= kp_page_size() ? Buffer::kGuardBytes : kp_page_size();
}

size_t pagesFor(size_t length) {
  return divideRoundingUp(leadFor(length) + length + Buffer::kGuardBytes, kp_page_size());
}

}  // namespace

Status Buffer::checkContiguous(const Device& device, size_t length) {
  if (pagesFor(length) * kp_page_size() <= device.info().max_contiguous) return {};
  return unsupported("{} bytes and their guards are over the limit of {} contiguous bytes", length,
                     device.info().max_contiguous);
}

Status Buffer::allocate(const Device& device, size_t length, kp_buffer_kind kind) {
  if (kind == KP_BUFFER_CONTIGUOUS) TRY(checkContiguous(device, length));
  lead_ = leadFor(length);
  length_ = length;

  const size_t pageCount = pagesFor(length);
  TRY(charge(pageCount));
  TRY(checkCall(create(buffer_, kp_buffer_create, device.get(), pageCount, kind), "allocating a buffer"));
  adopt();
  return {};
}

Status Buffer::allocateLarge(const Device& device, size_t length, size_t pageSize) {
  lead_ = pageSize;
  length_ = length;

  const size_t pageCount =
      divideRoundingUp(lead_ + length + kGuardBytes, pageSize) * (pageSize / kp_page_size());
  TRY(charge(pageCount));
  TRY(checkCall(create(buffer_, kp_buffer_create_large, device.get(), pageCount, pageSize),
                "allocating large pages"));
  adopt();
  return {};
}

Status Buffer::charge(size_t pageCount) {
  return charge_.add(kBytesPerBuffer + pageCount * (kp_page_size() + kBytesPerMapping), "a buffer");
}

void Buffer::adopt() {
  start_ = static_cast<u8*>(kp_buffer_data(buffer_.get()));
  for (const size_t start : {lead_ - kGuardBytes, lead_ + length_})
    std::ranges::fill(CpuAccess(buffer_.get(), start_, start, kGuardBytes).bytes(), kGuardValue);
}

u32 Buffer::pages() const {
  return static_cast<u32>(divideRoundingUp(lead_ % kp_page_size() + length_, kp_page_size()));
}

Status Buffer::checkGuards(const char* what) const {
  for (const std::int64_t start : {-std::int64_t{kGuardBytes}, static_cast<std::int64_t>(length_)}) {
    const ConstBytes guard = peek(start, kGuardBytes);
    const auto stray = std::ranges::find_if(guard, [](u8 byte) { return byte != kGuardValue; });
    if (stray != guard.end())
      return fail(EILSEQ, "data mismatch outside {} of {} bytes, at offset {}: expected {x}, found {x}", what,
                  length_, start + (stray - guard.begin()), kGuardValue, *stray);
  }
  return {};
}

u64 Buffer::cpuAddress(size_t offset) const {
  return reinterpret_cast<std::uintptr_t>(start_) + lead_ + offset;
}

kp_extent Buffer::extent(size_t offset, size_t length, u64 base) const {
  return {buffer_.get(), lead_ + offset, length, base + ((lead_ + offset) & (kp_page_size() - 1))};
}

}  // namespace krping
