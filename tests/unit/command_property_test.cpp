// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Commands drawn from the option table itself, so that a new row is covered as soon as it is added.
#include "tests/unit/harness/property.hpp"
#include "tests/unit/parsed.hpp"

namespace krping::test {
namespace {

std::string anyValue(const Option& option) {
  const char* const addresses[] = {"192.0.2.7", "2001:db8::7", "[fe80::7%eth0]"};
  const u64 numbers[] = {option.least, option.least + 1, option.most};
  switch (option.kind) {
    case Kind::flag:
    case Kind::choice: return below(4) == 0 ? "0" : "1";
    case Kind::keyword: return option.keywords->words[below(option.keywords->count)].name;
    case Kind::address: return addresses[below(3)];
    case Kind::text: return "key-*";
    case Kind::cpus: return std::array{"7", "7-7", "0-3+8", "9+2+3"}[below(4)];
    case Kind::node: return std::array{"1", "any", "device"}[below(3)];
    case Kind::name: return "mlx5_0:2";
    case Kind::time: return std::to_string(numbers[below(3)] / kMicrosecond + below(2)) + "us";
    default: return std::to_string(numbers[below(3)]);
  }
}

Parsed anyAcceptedCommand(std::string command) {
  for (u64 items = below(10); items > 0; --items) {
    const Option& option = options()[below(options().size())];
    command += std::string(",") + option.name + "=" + anyValue(option);
  }
  const Parsed parsed(command);
  RC_LOG() << command << '\n';
  RC_PRE(parsed.error == 0);
  return parsed;
}

TEST(CommandProperty, TheEffectiveCommandReplaysTheRun) {
  expectAlways([] {
    const char* const starts[] = {"client,addr=192.0.2.1", "server", "conform,addr=::1", "stress,addr=::1"};
    Parsed first = anyAcceptedCommand(starts[below(4)]);
    optionFor(Setting::dryRun).reset(first.config);
    const Parsed replay(first.command());
    RC_ASSERT(replay.reason == "");
    RC_ASSERT(replay.settings() == first.settings());
    RC_ASSERT(replay.config.givenSettings == first.config.givenSettings);
    RC_ASSERT(replay.ignored() == "");
  });
}

TEST(CommandProperty, APlainServerEndsUpWithWhatTheClientShares) {
  expectAlways([] {
    const Parsed client = anyAcceptedCommand("client,addr=192.0.2.1");
    RC_PRE(client.config.role == Role::client);
    const Parsed server = agreed(Parsed("server"), proposalOf(client));
    RC_ASSERT(server.reason == "");
    RC_ASSERT(server.config.test == client.config.test);
    RC_ASSERT(server.config.peerMemMode == client.config.memMode);
    for (const Option& option : options()) {
      if (option.sharing == Sharing::own || option.sharing == Sharing::told) continue;
      RC_ASSERT(option.get(server.config) == option.get(client.config));
    }
  });
}

}  // namespace
}  // namespace krping::test
