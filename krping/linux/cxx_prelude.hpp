// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Included ahead of every C++ file in the module: makes libstdc++'s headers stand without the library.

// A bad index then stops with an oops, instead of corrupting the kernel.
#define _GLIBCXX_ASSERTIONS 1
#define _GLIBCXX_THROW_OR_ABORT(e) __builtin_trap()

#include <bits/functexcept.h>

// Inline, because 6.1's objtool cannot tell that a function in another file does not return.
namespace std {
[[gnu::always_inline]] inline void __throw_out_of_range_fmt(const char*, ...) { __builtin_trap(); }
[[gnu::always_inline]] inline void __glibcxx_assert_fail(const char*, int, const char*,
                                                         const char*) noexcept {
  __builtin_trap();
}
}  // namespace std

// Here so that they are compiled once.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <expected>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
