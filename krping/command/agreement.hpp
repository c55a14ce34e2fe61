// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The client picks the test: which of its settings travel to the server, and what the server makes of them.
#pragma once

#include "krping/base/error.hpp"
#include "krping/command/config.hpp"

namespace krping {

// A tag is for ever: it is part of the wire. Tags are below 0x100.
struct SharedSetting {
  u16 tag;
  u64 value;
};

// Of the wire. The first one has no number in its messages, and its welcome has no settings.
inline constexpr u64 kFirstRevision = 1;
inline constexpr u64 kRevision = 2;

struct Proposal {
  static constexpr size_t kCapacity = 36;

  std::array<SharedSetting, kCapacity> settings{};
  size_t count = 0;
  u64 revision = kRevision;  // its sender's
};

void propose(const Config& client, Proposal& proposal);

// Gives the Config that the server runs with. The proposal is untrusted: a value out of range is EPROTO, an
// unknown tag or test EOPNOTSUPP, and a conflict with the server's own command EINVAL.
Status agree(const Config& server, const Proposal& proposal, Config& agreed);

// The server's reply: what it asks of both ends. That is untrusted too.
void demand(const Config& agreed, Proposal& demands);
Status concede(const Proposal& demands, Config& client);

// For a client that proposes nothing, as rping does: a ping of up to 128 KiB, or the server's `size`.
Status agreeWithOlderClient(const Config& server, Config& agreed);

}  // namespace krping
