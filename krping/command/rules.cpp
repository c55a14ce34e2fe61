// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/rules.hpp"

#include "krping/command/command.hpp"

namespace krping {
namespace {

bool servesAnyTest(const Config& config) {
  return config.role == Role::server && !config.given(Setting::test);
}
bool hasFastReg() { return (kp_features() & KP_FEATURE_FAST_REG) != 0; }

// fr=1, 2 and 4 post a few requests at a time from the run's thread, and check them all.
bool isScripted(const Config& config) { return config.test == Test::fr && config.fr != 3 && config.fr < 5; }
bool registersOften(Test test) { return test == Test::ping || test == Test::io; }

u64 defaultCount(const Config& config) {
  if (config.duration != 0 || config.role == Role::server) return 0;
  switch (config.test) {
    case Test::wlat:
    case Test::rlat:
    case Test::slat: return 1000;
    case Test::bw:
    case Test::io:
    case Test::stress: return 5000;
    case Test::churn: return 100;
    case Test::fr: return isScripted(config) ? 1 : 0;
    default: return 0;
  }
}

Status checkRole(const Config& config) {
  const bool solo = contains(kSoloTests, config.test);
  if (solo && config.role != Role::both)
    return fail(EINVAL, "{} makes both ends itself, so it takes neither server nor client",
                nameOf(config.test));
  if (!solo && config.role == Role::both) return fail(EINVAL, "the command needs either server or client");
  if (config.role == Role::client && config.persistent)
    return fail(EINVAL, "persistent is for a server, and contradicts client");
  return {};
}

Status checkAddresses(const Config& config) {
  if (config.role == Role::client && config.addr.family == KP_FAMILY_NONE)
    return fail(EINVAL, "a client needs addr=, the server's address");
  if (config.role == Role::both && config.addr.family == KP_FAMILY_NONE)
    return fail(EINVAL, "{} needs addr=, an address of the device to test", nameOf(config.test));
  if (config.given(Setting::srcAddr) && config.srcAddr.family != config.addr.family)
    return fail(EINVAL, "src_addr and addr must both be IPv4, or both IPv6");
  return {};
}

Status checkDepth(const Config& config) {
  const u32 chain = config.test == Test::fr && config.fr >= 5 ? config.fr - 3 : 1;
  if (config.txdepth < chain)
    return fail(EINVAL, "fr={} needs a txdepth of at least {}, not {}", config.fr, chain, config.txdepth);
  if (config.postList > config.txdepth)
    return fail(EINVAL, "post_list may be at most txdepth, which is {}, not {}", config.txdepth,
                config.postList);
  if (config.cqMod > config.txdepth)
    return fail(EINVAL, "cq_mod may be at most txdepth, which is {}, not {}", config.txdepth, config.cqMod);
  return {};
}

// The rest of a server's checks wait for its client.
Status checkServer(const Config& config) {
  if (config.readInv && config.given(Setting::memMode)) TRY(checkReadInv(config));
  return config.given(Setting::txdepth) ? checkDepth(config) : Status{};
}

Status checkClient(const Config& config) {
  TRY(checkAmounts(config));
  if (!config.serverInv) return {};
  if (!config.given(Setting::memMode) && !hasFastReg())
    return unsupported("user space can invalidate only a window's key: give server_inv with mem_mode=mw");
  return checkServerInv(config.memMode, config.mwType);
}

}  // namespace

bool affectsTest(const Option& option, const Config& config) {
  if (servesAnyTest(config)) return (option.tests & ~kSoloTests) != 0;
  if (!contains(option.tests, config.test)) return false;
  switch (option.setting()) {
    case Setting::duplex: return config.test != Test::fr || config.fr >= 5;
    case Setting::count:  // the one round of fr=2 ends the connection
    case Setting::duration: return config.test != Test::fr || config.fr != 2;
    case Setting::txdepth:
    case Setting::threads: return !isScripted(config);
    case Setting::inlineBytes: return config.op != Operation::read || config.test != Test::bw;
    case Setting::memMode:  // these choose their own keys, but never the global one
      return !contains(kSoloTests, config.test) || (config.memMode == MemMode::dma && hasFastReg());
    case Setting::mwType: return config.memMode == MemMode::mw;
    default: return true;
  }
}

bool hasEffect(const Option& option, const Config& config) {
  // MWs are the client's: a server reads and writes through them as through any key.
  if (option.setting() == Setting::memMode && config.role == Role::server && config.memMode == MemMode::mw)
    return false;
  return contains(option.roles, config.role) && affectsTest(option, config);
}

bool affectsServer(const Option& option, const Config& agreed) {
  const bool sendsNoData =
      contains(setOf({Test::rlat, Test::rtt, Test::bw, Test::fr}), agreed.test) && !agreed.duplex;
  const bool receives = agreed.test == Test::bw &&
                        (agreed.op == Operation::send || (agreed.op == Operation::write && agreed.validate));
  switch (option.setting()) {
    case Setting::postList:
    case Setting::cqMod:
    case Setting::inlineBytes: return !sendsNoData && hasEffect(option, agreed);
    case Setting::cq: return !sendsNoData || receives;
    default: return hasEffect(option, agreed);
  }
}

bool validatesAtBothEnds(const Config& config) {
  return config.test != Test::ping && config.test != Test::churn && !isScripted(config);
}

void ignore(const Option& option, Config& config) {
  if (!config.given(option.setting())) return;
  option.reset(config);
  config.ignoredSettings |= Config::bit(option.setting());
}

u64 defaultOf(const Option& option, const Config& config) {
  static constexpr Config kFresh;
  switch (option.setting()) {
    case Setting::count: return defaultCount(config);
    case Setting::delay: {
      const bool endless = config.role == Role::client && config.count == 0 && config.duration == 0;
      return config.test == Test::rtt && endless ? kSecond : 0;
    }
    case Setting::txdepth: return config.test == Test::bw ? 128 : kFresh.txdepth;
    case Setting::size:
      if (config.test == Test::stress) return u64{128} * kKiB;
      return config.test == Test::io ? 4 * kKiB : kFresh.size;
    case Setting::qps: return config.transport == Transport::dc || config.test == Test::stress ? 2 : 1;
    case Setting::memMode:
      return static_cast<u64>(registersOften(config.test) && hasFastReg() ? MemMode::reg : MemMode::mr);
    default: return option.get(kFresh);
  }
}

void fillDefaults(Config& config) {
  for (const Option& option : options())
    if (!hasEffect(option, config)) ignore(option, config);
  for (const Option& option : options())
    if (option.holdsNumber() && !config.given(option.setting()))
      option.set(config, defaultOf(option, config));
}

Status checkAmounts(const Config& config) {
  if (config.threads > config.qps)
    return fail(EINVAL, "threads may be at most qps, which is {}, not {}", config.qps, config.threads);
  if (config.minSize > config.size)
    return fail(EINVAL, "min_size may be at most size, which is {}, not {}", config.size, config.minSize);
  return checkDepth(config);
}

Status checkServerInv(MemMode clientMode, u8 mwType) {
  if (clientMode == MemMode::mw && mwType == 1)
    return fail(EINVAL, "server_inv needs mw_type=2: a type 1 window cannot be invalidated");
  if (clientMode != MemMode::reg && clientMode != MemMode::mw)
    return fail(EINVAL, "server_inv needs a client with mem_mode=reg or mw, not {}", nameOf(clientMode));
  return {};
}

Status checkReadInv(const Config& server) {
  if (server.given(Setting::memMode) && server.memMode != MemMode::reg)
    return fail(EINVAL, "read_inv needs a server with mem_mode=reg, not {}", nameOf(server.memMode));
  if (server.memMode != MemMode::reg)
    return unsupported("read_inv needs fast registration, which only a server in the module has");
  return {};
}

Status settle(Config& config) {
  TRY(checkRole(config));
  fillDefaults(config);
  TRY(checkAddresses(config));
  return config.role == Role::server ? checkServer(config) : checkClient(config);
}

}  // namespace krping
