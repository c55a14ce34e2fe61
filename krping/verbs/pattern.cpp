// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/pattern.hpp"

#include <bit>

#include "krping/base/math.hpp"

namespace krping {
namespace {

constexpr u64 kStride = 0x9e3779b97f4a7c15;
constexpr u64 kOneInEachByte = 0x0101010101010101;

// Both ends must see the same bytes, whatever their CPUs.
u64 littleEndian(u64 value) {
  return std::endian::native == std::endian::little ? value : std::byteswap(value);
}

}  // namespace

Pattern::Pattern(u64 seed, u64 stream, u64 transfer)
    : first_(Random(Random(seed + stream).next() + transfer).next()) {}

// The bit that keeps a byte from being zero moves about, so that a stuck one still shows.
u64 Pattern::word(size_t index) const {
  const u64 value = first_ + index * kStride;
  return value | kOneInEachByte << (value >> 61);
}

void Pattern::fill(Bytes bytes) const {
  const size_t words = bytes.size() / 8;
  for (size_t index = 0; index < words; ++index) {
    const u64 value = littleEndian(word(index));
    __builtin_memcpy(bytes.data() + index * 8, &value, 8);
  }
  for (size_t offset = words * 8; offset < bytes.size(); ++offset) bytes[offset] = byte(offset);
}

size_t Pattern::firstDifference(ConstBytes bytes) const {
  size_t offset = 0;
  for (u64 found = 0; offset + 8 <= bytes.size(); offset += 8) {
    __builtin_memcpy(&found, bytes.data() + offset, 8);
    if (littleEndian(found) != word(offset / 8)) break;
  }
  while (offset < bytes.size() && bytes[offset] == byte(offset)) ++offset;
  return offset;
}

Status Pattern::check(ConstBytes bytes, u64 iteration) const {
  const size_t offset = firstDifference(bytes);
  if (offset == bytes.size()) return {};
  return dataMismatch(iteration, offset, byte(offset), bytes[offset]);
}

Status Pattern::checkLanded(ConstBytes bytes) const {
  const size_t offset = firstDifference(bytes);
  if (offset == bytes.size()) return {};
  return fail(EILSEQ, "data mismatch after the last transfer, at offset {}: expected {x}, found {x}", offset,
              byte(offset), bytes[offset]);
}

Status checkFilled(ConstBytes bytes) {
  const size_t offset = asText(bytes).find('\0');
  if (offset == std::string_view::npos) return {};
  return fail(EILSEQ, "data mismatch after the last transfer, at offset {}: no data has landed", offset);
}

}  // namespace krping
