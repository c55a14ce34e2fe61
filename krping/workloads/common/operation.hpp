// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What `op` and `transport` make of a transfer: its request, and what must come of it.
#pragma once

#include <bit>

#include "krping/workloads/common/measuring.hpp"

namespace krping {

constexpr kp_opcode opcodeOf(Operation op) {
  constexpr std::array kOpcodes{KP_OP_WRITE,        KP_OP_READ,           KP_OP_SEND,         KP_OP_FETCH_ADD,
                                KP_OP_COMPARE_SWAP, KP_OP_WRITE_WITH_IMM, KP_OP_SEND_WITH_IMM};
  return kOpcodes[static_cast<size_t>(op)];
}

// A live row has no column for atomics.
constexpr Traffic trafficOf(Operation op) {
  return isWrite(op) ? Traffic::write : fetches(op) ? Traffic::read : Traffic::send;
}

inline bool usesDatagrams(const Config& config) { return config.transport == Transport::ud; }
// What comes before the data in a receive.
inline u32 headerBytes(const Config& config) { return usesDatagrams(config) ? KP_GRH_BYTES : 0; }

// As fitToDevice(), with the operation and its SGEs. The QP can repeat one request.
Result<QpAttr> planOperation(Config& config, const Device& device);
Status checkReceiveDepth(const Config& config, const Device& device);
// Of those that every benchmark has, the settings that its operation has no use for.
Settings unusedByOperation(const Config& config);

// What the peer's requests need of their target.
u32 targetAccess(Operation op);
Result<Memory*> allocateFor(const Config& config, Connection& connection, size_t length, u32 access);

// Makes a connection's requests.
class Requests {
 public:
  Requests(const Config& config, Connection& connection, u32 index)
      : config_(config), connection_(connection), index_(index) {}

  // So many of them can be in hand at once, each in a `place` of its own.
  Status allocate(u32 places);
  // With `validate`, the transfer's number is in its immediate data or its operands.
  WorkRequest make(u32 place, u64 transfer, const Memory& local, size_t offset, RemoteBuffer remote) const;

 private:
  const Config& config_;
  Connection& connection_;
  const u32 index_;
  Array<kp_sge> sges_;
};

// Judges the completions of the receives that the peer's transfers take.
class Arrivals {
 public:
  Arrivals(const Config& config, u32 index);

  // Then it has passed.
  bool isPlain(const Wc& wc) const { return wc.byte_length == plainLength_ && wc.flags == 0; }
  Status check(const Wc& wc, u64 transfer) const;

 private:
  const Config& config_;
  const u32 index_;
  const u32 length_;
  const bool immediate_;
  const u64 plainLength_ = immediate_ ? kNever : length_;
};

// What the peer READs, or the word that its atomics start from.
void fillSource(const Config& config, u32 index, u64 slot, Bytes bytes);
// An atomic's result, which is that of one of the transfers from `first` to `last`.
Status checkFetched(const Config& config, ConstBytes result, u64 first, u64 last);

// A datagram whose number matters ends in as many of that number's low bytes as it has room for.
class Stamp {
 public:
  explicit Stamp(u32 size)
      : bytes_(std::min(size, kLongest)), offset_(size - bytes_), mask_(~0U >> 8 * (kLongest - bytes_)) {}

  u32 of(u64 transfer) const { return static_cast<u32>(transfer) & mask_; }
  // Inverted, since cleared memory must not pass for the first.
  void write(u8* tail, u32 stamp) const {
    const u32 word = littleEndian(~stamp);
    copy(tail, &word);
  }
  u32 read(const u8* tail) const {
    u32 word = 0;
    copy(&word, tail);
    return of(~littleEndian(word));
  }
  u32 bytes() const { return bytes_; }
  u32 offset() const { return offset_; }

 private:
  static constexpr u32 kLongest = 4;

  static u32 littleEndian(u32 word) {
    return std::endian::native == std::endian::little ? word : std::byteswap(word);
  }
  // A constant length is one instruction.
  void copy(void* to, const void* from) const {
    if (bytes_ == kLongest) [[likely]]
      __builtin_memcpy(to, from, kLongest);
    else
      __builtin_memcpy(to, from, bytes_);
  }

  u32 bytes_;
  u32 offset_;
  u32 mask_;
};

}  // namespace krping
