// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The ping's messages and text. They are rping's, which makes rping and the older krping valid peers.
#pragma once

#include "krping/verbs/damage.hpp"
#include "krping/verbs/requests.hpp"

namespace krping {

// Every message is an advert, or a go-ahead of the same size whose content means nothing.
using PingMessage = std::array<u8, 16>;

PingMessage encodeAdvert(const RemoteBuffer& buffer);
Result<RemoteBuffer> decodePingMessage(ConstBytes message);

// "rdma-ping-N: ", then 'A' to 'z' over and over, starting one later with each ping, and a final NUL.
class PingText {
 public:
  // No byte of any ping's text.
  static constexpr u8 kPoison = 0xa5;

  explicit PingText(u64 number);

  void fill(Bytes bytes) const;
  Status check(ConstBytes bytes) const;

 private:
  // The longest run of the text from `offset` on that is stored in one piece.
  std::string_view pieceAt(size_t offset, size_t size) const;
  Damage assess(ConstBytes bytes, size_t first) const;

  u64 number_;
  FixedText<40> prefix_;
};

// The first 64 bytes, for `verbose`.
void logPingData(const char* label, ConstBytes bytes);

}  // namespace krping
