// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Big-endian fields in and out of a message. Running off its end is remembered, never undefined.
#pragma once

#include <algorithm>
#include <concepts>

#include "krping/base/types.hpp"

namespace krping {

class WireWriter {
 public:
  explicit WireWriter(Bytes storage) : storage_(storage) {}

  template <std::unsigned_integral T>
  void put(T value) {
    for (size_t byte = sizeof(T); byte-- > 0 && room() > 0;)
      storage_[used_++] = static_cast<u8>(u64{value} >> 8 * byte);
  }
  void putBytes(ConstBytes bytes) {
    for (const u8 byte : bytes) put(byte);
  }

  size_t room() const { return storage_.size() - used_; }
  ConstBytes written() const { return storage_.first(used_); }

 private:
  Bytes storage_;
  size_t used_ = 0;
};

class WireReader {
 public:
  explicit WireReader(ConstBytes message) : rest_(message) {}

  template <std::unsigned_integral T>
  T take() {
    u64 value = 0;
    for (const u8 byte : takeBytes(sizeof(T))) value = value << 8 | byte;
    return static_cast<T>(value);
  }
  // Empty if there are too few.
  ConstBytes takeBytes(size_t length) {
    truncated_ |= length > rest_.size();
    const ConstBytes taken = rest_.first(truncated_ ? 0 : length);
    rest_ = rest_.subspan(truncated_ ? rest_.size() : length);
    return taken;
  }

  ConstBytes takeRest() { return takeBytes(rest_.size()); }

  bool atEnd() const { return rest_.empty(); }
  bool truncated() const { return truncated_; }

 private:
  ConstBytes rest_;
  bool truncated_ = false;
};

}  // namespace krping
