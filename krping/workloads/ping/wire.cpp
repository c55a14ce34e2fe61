// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/ping/wire.hpp"

#include <algorithm>

#include "krping/base/log.hpp"
#include "krping/base/wire.hpp"

namespace krping {
namespace {

constexpr size_t kLetters = 'z' - 'A' + 1;
constexpr size_t kLoggedBytes = 64;

constexpr auto kAlphabets = [] {
  std::array<char, 16 * kLetters> letters{};
  for (size_t i = 0; i < letters.size(); ++i) letters[i] = static_cast<char>('A' + i % kLetters);
  return letters;
}();

}  // namespace

PingMessage encodeAdvert(const RemoteBuffer& buffer) {
  PingMessage message{};
  WireWriter out(message);
  out.put(buffer.addr);
  out.put(buffer.rkey);
  out.put(buffer.length);
  return message;
}

Result<RemoteBuffer> decodePingMessage(ConstBytes message) {
  if (message.size() != sizeof(PingMessage))
    return fail(EPROTO, "the peer sent a message of {} bytes, where a ping's have {}", message.size(),
                sizeof(PingMessage));
  WireReader in(message);
  return RemoteBuffer{in.take<u64>(), in.take<u32>(), in.take<u32>()};
}

PingText::PingText(u64 number) : number_(number) { prefix_.print("rdma-ping-{}: ", number); }

std::string_view PingText::pieceAt(size_t offset, size_t size) const {
  const size_t room = size - 1 - offset;
  const std::string_view prefix = prefix_.view();
  if (room == 0) return {"", 1};
  if (offset < prefix.size()) return prefix.substr(offset, room);
  const std::string_view letters(kAlphabets.data(), kAlphabets.size());
  return letters.substr((number_ + offset - prefix.size()) % kLetters, room);
}

void PingText::fill(Bytes bytes) const {
  for (size_t offset = 0; offset < bytes.size();) {
    const std::string_view piece = pieceAt(offset, bytes.size());
    __builtin_memcpy(&bytes[offset], piece.data(), piece.size());
    offset += piece.size();
  }
}

Damage PingText::assess(ConstBytes bytes, size_t first) const {
  const auto byteOf = [&](const PingText& text, size_t at) -> u8 {
    return text.pieceAt(at, bytes.size())[0];
  };
  Damage damage = Damage::of(bytes, first, [&](size_t at) { return byteOf(*this, at); });
  const PingText last(number_ - 1);
  bool stale = damage.kind == Damage::unknown;
  for (size_t at = first; at < first + damage.together; ++at)
    stale &= bytes[at] == kPoison || bytes[at] == 0 || bytes[at] == byteOf(last, at);
  if (stale) damage.kind = Damage::stale;
  return damage;
}

Status PingText::check(ConstBytes bytes) const {
  for (size_t offset = 0; offset < bytes.size();) {
    const std::string_view expected = pieceAt(offset, bytes.size());
    const std::string_view found = asText(bytes).substr(offset, expected.size());
    if (found != expected) {
      const size_t at = std::ranges::mismatch(expected, found).in1 - expected.begin();
      // The device may have changed its mind between the two looks.
      if (at < expected.size()) return dataMismatch(number_, assess(bytes, offset + at));
    }
    offset += expected.size();
  }
  return {};
}

void logPingData(const char* label, ConstBytes bytes) {
  const std::string_view text = asText(bytes).substr(0, kLoggedBytes);
  log(KP_LOG_INFO, "{}: {}", label, text.substr(0, text.find('\0')));
}

}  // namespace krping
