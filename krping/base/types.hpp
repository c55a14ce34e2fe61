// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The few names that the whole engine shares.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace krping {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using std::size_t;

using Bytes = std::span<u8>;
using ConstBytes = std::span<const u8>;

// Times are nanoseconds on kp_now_ns()'s clock.
inline constexpr u64 kMicrosecond = 1000;
inline constexpr u64 kMillisecond = 1000 * kMicrosecond;
inline constexpr u64 kSecond = 1000 * kMillisecond;
inline constexpr u64 kNever = ~u64{0};

inline constexpr u32 kKiB = 1024;
inline constexpr u32 kMiB = 1024 * kKiB;

// For objects whose address a device, a callback or another thread holds.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

}  // namespace krping
