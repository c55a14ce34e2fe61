// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/agreement.hpp"

#include "krping/base/owned.hpp"
#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"

namespace krping {
namespace {

constexpr u32 kOlderClientsSize = 128 * kKiB;
// A mem_mode that is not sent. The test's own default would depend on the backend at either end.
constexpr MemMode kUnsaidMemMode = MemMode::mr;

// What is left out, a server of an earlier release need not know.
bool worthSending(const Option& option, const Config& client) {
  if (option.sharing == Sharing::own || !hasEffect(option, client)) return false;
  if (option.sharing == Sharing::told) return client.memMode != kUnsaidMemMode;
  if (option.sharing == Sharing::offered && option.kind != Kind::flag) return client.given(option.setting());
  return option.get(client) != defaultOf(option, client);
}

Status takeTest(u64 test, Config& client) {
  const Workload* workload = findWorkload(test);
  if (workload == nullptr)
    return unsupported("the server's release of krping does not know test number {}", test);
  if (workload->solo) return fail(EPROTO, "the client asked for {}, which takes no server", workload->name());
  client.test = workload->number();
  return {};
}

const Option* optionTagged(u16 tag) {
  for (const Option& option : options())
    if (option.sharing != Sharing::own && option.tag == tag) return &option;
  return nullptr;
}

Status takeSetting(const SharedSetting& shared, Config& client) {
  if (shared.tag == kTestTag) return takeTest(shared.value, client);
  const Option* option = optionTagged(shared.tag);
  if (option == nullptr)
    return unsupported("the server's release of krping does not know the client's option number {}",
                       shared.tag);
  if (!option->inRange(shared.value))
    return fail(EPROTO, "the client sent {}={}, which is out of range", option->name, shared.value);
  option->set(client, shared.value);
  client.give(option->setting());
  return {};
}

Status readProposal(const Proposal& proposal, Config& client) {
  if (proposal.count > Proposal::kCapacity)
    return fail(EPROTO, "the client sent {} settings", proposal.count);
  client.role = Role::client;
  client.memMode = kUnsaidMemMode;
  client.give(Setting::role);
  client.give(Setting::test);
  client.give(Setting::memMode);
  for (const SharedSetting& shared : std::span(proposal.settings).first(proposal.count))
    TRY(takeSetting(shared, client));
  fillDefaults(client);
  return {};
}

Argument shown(const Option& option, u64 value) {
  return option.kind == Kind::keyword ? Argument(option.keywords->words[value].name) : Argument(value);
}

[[gnu::noinline]] Status merge(const Option& option, const Config& client, Config& agreed) {
  if (option.sharing == Sharing::own || option.sharing == Sharing::told) return {};
  const u64 asked = option.get(client);
  if (agreed.given(option.setting())) {
    const u64 own = option.get(agreed);
    if (option.sharing == Sharing::offered || (option.sharing == Sharing::either && own != 0)) return {};
    if (option.sharing == Sharing::dictated && asked != own)
      return fail(EINVAL, "the client asks for {}={}, but the server was given {}={}", option.name,
                  shown(option, asked), option.name, shown(option, own));
    if (option.sharing == Sharing::bounded && asked > own)
      return fail(EINVAL, "the client asks for {}={}, but the server accepts at most {}={}", option.name,
                  asked, option.name, own);
  }
  option.set(agreed, asked);
  if (client.given(option.setting())) agreed.give(option.setting());
  return {};
}

// Now that the test is known, some of what the server was given may have no effect, and its defaults change.
void narrowTo(const Config& client, Config& agreed) {
  agreed.test = client.test;
  agreed.give(Setting::test);
  for (const Option& option : options())
    if (isForAnotherTest(option, agreed) || (!affectsTest(option, client) && !precedesTest(option, agreed)))
      ignore(option, agreed);
  const Option& memMode = optionFor(Setting::memMode);
  if (!agreed.given(Setting::memMode)) memMode.set(agreed, defaultOf(memMode, agreed));
}

[[gnu::noinline]] Status adopt(const Config& client, Config& agreed) {
  if (agreed.given(Setting::test) && agreed.test != client.test)
    return fail(EINVAL, "the client asks for {}, but the server was given {}", nameOf(client.test),
                nameOf(agreed.test));
  narrowTo(client, agreed);
  const Settings own = agreed.givenSettings;
  for (const Option& option : options()) TRY(merge(option, client, agreed));
  agreed.give(workloadOf(agreed).keyword.setting());
  for (const Option& option : options()) {
    if (!own.has(option.setting()) || affectsServer(option, agreed)) continue;
    ignore(option, agreed);
    TRY(merge(option, client, agreed));  // as if it had not been given
  }
  agreed.peerMemMode = client.memMode;

  if (agreed.serverInv) TRY(checkServerInv(agreed.peerMemMode, agreed.mwType));
  if (agreed.readInv) TRY(checkReadInv(agreed));
  return checkAmounts(agreed);
}

}  // namespace

void propose(const Config& client, Proposal& proposal) {
  proposal.count = 0;
  proposal.settings[proposal.count++] = {kTestTag, static_cast<u8>(client.test)};
  for (const Option& option : options())
    if (worthSending(option, client)) proposal.settings[proposal.count++] = {option.tag, option.get(client)};
}

Status agree(const Config& server, const Proposal& proposal, Config& agreed) {
  agreed = server;
  const Owned<Config> client = TRY(make<Config>());  // too large for a kernel's stack
  TRY(readProposal(proposal, *client));
  TRY(adopt(*client, agreed));
  if (proposal.revision == kFirstRevision && agreed.validate && !client->validate &&
      validatesAtBothEnds(agreed))
    return fail(EINVAL,
                "the server was given validate, and this client's release cannot take that from it: "
                "give the client validate too");
  return {};
}

void demand(const Config& agreed, Proposal& demands) {
  demands.count = 0;
  for (const Option& option : options())
    if (option.sharing == Sharing::either && option.get(agreed) != 0)
      demands.settings[demands.count++] = {option.tag, 1};
}

Status concede(const Proposal& demands, Config& client) {
  for (const SharedSetting& shared : std::span(demands.settings).first(demands.count)) {
    const Option* option = optionTagged(shared.tag);
    if (option == nullptr)
      return unsupported("the client's release of krping does not know the server's option number {}",
                         shared.tag);
    if (option->sharing != Sharing::either || shared.value != 1 || !hasEffect(*option, client))
      return fail(EPROTO, "the server asks for {}={}, which is not its to ask", option->name, shared.value);
    option->set(client, 1);
  }
  return client.serverInv ? checkServerInv(client.memMode, client.mwType) : Status();
}

Status agreeWithOlderClient(const Config& server, Config& agreed) {
  static constexpr Config kPinger{.role = Role::client};
  agreed = server;
  // An older `fr` client sends nothing, which to its server is a ping that never starts.
  if (!workloadOf(server).suitsOlderPeers)
    return fail(EINVAL,
                "the server was given {}, but its client is rping or an older krping, which only pings",
                nameOf(server.test));
  narrowTo(kPinger, agreed);
  ignore(optionFor(Setting::threads), agreed);
  if (!server.given(Setting::size)) agreed.size = kOlderClientsSize;
  return agreed.readInv ? checkReadInv(agreed) : Status{};
}

}  // namespace krping
