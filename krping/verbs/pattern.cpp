// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/verbs/pattern.hpp"

#include <algorithm>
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
    : seed_(seed),
      stream_(stream),
      transfer_(transfer),
      first_(Random(Random(seed + stream).next() + transfer).next()) {}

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

bool Pattern::has(ConstBytes sample, size_t offset) const {
  for (const u8 found : sample)
    if (found != byte(offset++)) return false;
  return !sample.empty();
}

// It may run in a callback, so each search is short.
Damage Pattern::assess(ConstBytes bytes, size_t first) const {
  constexpr size_t kFarthestShift = 64 * kKiB;
  constexpr u64 kNearTransfers = 256;
  constexpr u64 kNearStreams = 16;
  const auto below = [](u64 value, u64 distance) { return value - std::min(value, distance); };

  Damage damage = Damage::of(bytes, first, [this](size_t offset) { return byte(offset); });
  const ConstBytes sample = damage.sample(bytes);
  // A sink starts out cleared.
  if (damage.found == 0 && std::ranges::count(sample, 0) == std::ssize(sample)) damage.kind = Damage::stale;
  if (damage.kind != Damage::unknown || sample.empty()) return damage;

  for (size_t at = below(first, kFarthestShift); at < std::min(first + kFarthestShift, 2 * bytes.size());
       ++at)
    if (has(sample, at)) damage.kind = Damage::shifted;
  for (u64 stream = below(stream_, kNearStreams); stream <= stream_ + kNearStreams; ++stream)
    for (u64 transfer = below(transfer_, kNearTransfers); transfer <= transfer_ + kNearTransfers; ++transfer)
      if (Pattern(seed_, stream, transfer).has(sample, first))
        damage.kind = stream == stream_ && transfer < transfer_ ? Damage::stale : Damage::foreign;
  return damage;
}

Status Pattern::check(ConstBytes bytes, u64 iteration) const {
  const size_t offset = firstDifference(bytes);
  if (offset == bytes.size()) return {};
  return dataMismatch(iteration, assess(bytes, offset));
}

Status Pattern::checkLanded(ConstBytes bytes) const {
  const size_t offset = firstDifference(bytes);
  if (offset == bytes.size()) return {};
  const Damage damage = assess(bytes, offset);
  return fail(EILSEQ,
              "data mismatch after the last transfer, at offset {}: expected {x}, found {x}; {} wrong, {}",
              offset, damage.expected, damage.found, damage.count, damage.words());
}

Status checkFilled(ConstBytes bytes) {
  const size_t offset = asText(bytes).find('\0');
  if (offset == std::string_view::npos) return {};
  return fail(EILSEQ, "data mismatch after the last transfer, at offset {}: no data has landed", offset);
}

}  // namespace krping
