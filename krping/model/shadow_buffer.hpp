// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Memory that the device may touch, and a copy that says what each byte of it must be.
//
// The copy never meets the device, so a stray, missing or misplaced byte shows, and two faults cannot cancel.
#pragma once

#include <algorithm>

#include "krping/verbs/mr.hpp"
#include "krping/verbs/pattern.hpp"

namespace krping::model {

class ShadowBuffer;

// Bytes of a shadow buffer, and the address and keys by which a WR names them. A copy keeps its keys when the
// MR moves on.
struct MrRange {
  // It may reach outside this range.
  MrRange part(std::int64_t from, size_t bytes) const {
    return {shadow, mr, address + from, static_cast<u32>(offset + from), static_cast<u32>(bytes), lkey, rkey};
  }
  MrRange first(size_t bytes) const { return part(0, bytes); }
  MrRange last(size_t bytes) const {
    return part(std::int64_t{length} - static_cast<std::int64_t>(bytes), bytes);
  }
  MrRange insideMr() const;
  MrRange withKeyBitsFlipped(u32 bits) const {
    return {shadow, mr, address, offset, length, lkey ^ bits, rkey ^ bits};
  }
  MrRange namedAs(u64 otherAddress) const { return {shadow, mr, otherAddress, offset, length, lkey, rkey}; }
  bool overlaps(const MrRange& other) const {
    return shadow == other.shadow && offset < other.offset + other.length && other.offset < offset + length;
  }

  ShadowBuffer* shadow = nullptr;
  Mr* mr = nullptr;  // none under a DMA key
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

// The step that has a device write some bytes. 0 is the CPU.
struct Writer {
  u64 step : 56 = 0;
  u64 opcode : 8 = KP_OP_UNKNOWN;
};

// The buffers of one test, among which a mismatch looks for where its bytes belong.
class Shadows : Pinned {
 public:
  // As ShadowBuffer::check(), for those that await one.
  Status check(bool unchangedToo);

 private:
  friend class ShadowBuffer;
  ShadowBuffer* newest_ = nullptr;
  FixedText<240> reason_;  // which the last Error quotes
};

class ShadowBuffer : Pinned {
 public:
  // `name` is such as "the requester's memory". It has no use once `others` is gone.
  Status allocate(const Device& device, std::string_view name, size_t length, kp_buffer_kind kind,
                  Shadows& others);
  const Device& device() const { return *device_; }
  const Buffer& buffer() const { return buffer_; }
  u32 size() const { return static_cast<u32>(buffer_.length()); }

  // The MR starts at `offset`.
  MrRange byMr(Mr& mr, size_t offset, size_t length);
  MrRange byLocalDmaKey(size_t offset, size_t length);
  // For a device without MRs: with the global rkey, if there is one.
  MrRange byDmaKeys(size_t offset, size_t length);

  // The CPU writes.
  void fill(size_t offset, size_t length, const Pattern& pattern);
  void store(size_t offset, u64 word);

  // What the device is expected to have written by the next check.
  Bytes expect(size_t offset, size_t length, Writer writer);
  ConstBytes expected(size_t offset, size_t length) const { return expected_.span().subspan(offset, length); }
  u64 expectedWord(size_t offset) const;
  u64 wordAsItIs(size_t offset) const;
  void expectWord(size_t offset, u64 word, Writer writer);
  // For bytes that a failed WR may or may not have reached.
  void acceptAsItIs(size_t offset, size_t length);

  bool differs(size_t offset, size_t length) const;
  Status check(size_t offset, size_t length) const;
  Status checkGuards() const { return buffer_.checkGuards(name_.c_str()); }
  // Every byte, and the guards.
  Status check();

 private:
  friend class Shadows;
  struct Write {
    u32 offset = 0;
    u32 length = 0;
    Writer writer;
  };

  void publish(size_t offset, size_t length);
  // What was there before a device last wrote it.
  Bytes former() const { return expected_.span().last(size()); }

  // mismatch.cpp
  const Write* lastWriteOf(size_t offset) const;
  void describeOrigin(Damage& damage, const Write* write, TextWriter& out) const;
  Failure mismatch(size_t offset, size_t end) const;

  const Device* device_ = nullptr;
  Shadows* others_ = nullptr;
  ShadowBuffer* older_ = nullptr;
  FixedText<24> name_;
  Buffer buffer_;
  Array<u8> expected_;
  std::array<Write, 64> writes_;
  u64 written_ = 0;
  bool awaitsCheck_ = false;
};

}  // namespace krping::model
