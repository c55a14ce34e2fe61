// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Pages that a case lets the device at, and a copy that says what each byte of them must be.
//
// The copy never meets the device, so a stray, missing or misplaced byte shows, and two faults cannot cancel.
#pragma once

#include <algorithm>

#include "krping/base/math.hpp"
#include "krping/verbs/mr.hpp"

namespace krping::conform {

class ShadowBuffer : Pinned {
 public:
  // Whole pages of random bytes. `owner` is a literal.
  Status allocate(const Device& device, const char* owner, size_t length, bool contiguous, u64 seed);
  const Buffer& buffer() const { return buffer_; }

  // The CPU writes.
  void scramble(size_t offset, size_t length);
  void store(size_t offset, u64 word);

  // What the device is expected to have written by the next check().
  Bytes expect(size_t offset, size_t length);
  ConstBytes expected(size_t offset, size_t length) const { return expected_.span().subspan(offset, length); }
  u64 expectedWord(size_t offset) const;
  void expectWord(size_t offset, u64 word);
  // For bytes that a failed request may or may not have reached.
  void acceptAsItIs(size_t offset, size_t length);

  Status check();
  bool awaitsCheck() const { return awaitsCheck_; }

  ShadowBuffer* older = nullptr;

 private:
  void publish(size_t offset, size_t length);

  const char* owner_ = "";
  Buffer buffer_;
  Array<u8> expected_;
  Random random_{0};
  bool awaitsCheck_ = false;
};

// Bytes of a shadow buffer, and the address and keys by which a request names them. A copy keeps its keys
// when the MR moves on.
struct MrRange {
  // It may reach outside this range, but not outside the buffer.
  MrRange part(std::int64_t from, size_t bytes) const {
    return {shadow, mr, address + from, static_cast<u32>(offset + from), static_cast<u32>(bytes), lkey, rkey};
  }
  MrRange first(size_t bytes) const { return part(0, bytes); }
  MrRange last(size_t bytes) const {
    return part(std::int64_t{length} - static_cast<std::int64_t>(bytes), bytes);
  }
  MrRange withKeyBitsFlipped(u32 bits) const {
    return {shadow, mr, address, offset, length, lkey ^ bits, rkey ^ bits};
  }
  MrRange namedAs(u64 otherAddress) const { return {shadow, mr, otherAddress, offset, length, lkey, rkey}; }

  ShadowBuffer* shadow = nullptr;
  Mr* mr = nullptr;
  u64 address = 0;
  u32 offset = 0;  // in the buffer
  u32 length = 0;
  u32 lkey = 0;
  u32 rkey = 0;
};

// A scatter or gather list.
struct MrRanges : std::span<const MrRange> {
  using span::span;
  MrRanges(const MrRange& one) : span(&one, 1) {}
  MrRanges(span list) : span(list) {}

  u32 bytes() const;
};

// Expects as many bytes as both lists have to be copied.
void expectCopy(MrRanges from, MrRanges to);

}  // namespace krping::conform
