// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Tells the control connection's messages from a test's own transfers.
#pragma once

#include "krping/run/protocol.hpp"
#include "tests/unit/fabric/fabric.hpp"

namespace krping::test {

// A message is its type alone, or has a field next, whose tag is 0x100 or 0x101.
inline std::optional<MessageType> controlTypeOf(const fake::Transfer& transfer) {
  const std::vector<u8>& data = transfer.data;
  if (transfer.opcode != KP_OP_SEND || data.empty() || data[0] == 0) return {};
  const auto type = static_cast<MessageType>(data[0]);
  const bool bare = type == MessageType::ready || type == MessageType::heartbeat;
  const bool fits = bare ? data.size() == 1 : data.size() > 4 && data[1] == 1 && data[2] <= 1 && data[4] == 8;
  return fits && type <= MessageType::verdict ? std::optional(type) : std::nullopt;
}

}  // namespace krping::test
