// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/command/rules.hpp"

#include "krping/command/command.hpp"

namespace krping {
namespace {

constexpr u8 kAckTimeout67ms = 14;
// A UD QP is always moved by hand, and need not take REG_MR, so its buffers go by the DMA lkey.
constexpr Settings kNotForDatagrams =
    kRetrySettings | Settings{Setting::manualQp, Setting::memMode, Setting::localDmaLkey};

bool servesAnyTest(const Config& config) {
  return config.role == Role::server && !config.given(Setting::test);
}
bool hasFastReg() { return (kp_features() & KP_FEATURE_FAST_REG) != 0; }

Status checkRole(const Config& config) {
  const bool solo = workloadOf(config).solo;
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
  if (config.role == Role::both && config.addr.family == KP_FAMILY_NONE && !config.given(Setting::device))
    return fail(EINVAL, "{} needs addr=, an address of the device to test, or device=", nameOf(config.test));
  if (config.given(Setting::srcAddr) && config.given(Setting::addr) &&
      config.srcAddr.family != config.addr.family)
    return fail(EINVAL, "src_addr and addr must both be IPv4, or both IPv6");
  return {};
}

Status checkOperation(const Config& config) {
  const Workload& workload = workloadOf(config);
  if (workload.uses(Setting::op) && !workload.operations.has(config.op))
    return fail(EINVAL,
                "{} does not take op={}: bw takes each, rlat the atomics, wlat write_imm and slat send_imm",
                nameOf(config.test), nameOf(config.op));
  if (config.transport != Transport::ud) return {};
  if (!workload.transports.has(Transport::ud))
    return fail(EINVAL, "{} does not take transport=ud: slat and bw do", nameOf(config.test));
  if (!isSend(config.op))
    return fail(EINVAL, "transport=ud carries only SENDs, not op={}", nameOf(config.op));
  return {};
}

Status checkDepth(const Config& config) {
  if (const auto check = workloadOf(config).checkAmounts) TRY(check(config));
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

bool usedInPairs(Setting setting) {
  for (const Workload* workload : workloads())
    if (!workload->solo && workload->uses(setting)) return true;
  return false;
}

bool affectsTest(const Option& option, const Config& config) {
  const Setting setting = option.setting();
  if (servesAnyTest(config)) return usedInPairs(setting);
  const Workload& workload = workloadOf(config);
  if (!workload.uses(setting)) return false;
  // These choose their own keys, but never the global one.
  if (setting == Setting::memMode && workload.solo) return config.memMode == MemMode::dma && hasFastReg();
  if (isForAnotherTest(option, config)) return false;
  if (config.transport == Transport::ud && workload.transports.has(Transport::ud) &&
      kNotForDatagrams.has(setting))
    return false;
  return workload.unused == nullptr || !workload.unused(config).has(setting);
}

bool isForAnotherTest(const Option& option, const Config& config) {
  const Workload& workload = workloadOf(config);
  if (option.setting() == Setting::op)
    return config.op <= Operation::send && !workload.operations.has(config.op);
  return option.setting() == Setting::transport && config.transport <= Transport::dc &&
         !workload.transports.has(config.transport);
}

bool hasEffect(const Option& option, const Config& config) {
  // MWs are the client's: a server reads and writes through them as through any key.
  if (option.setting() == Setting::memMode && config.role == Role::server && config.memMode == MemMode::mw)
    return false;
  const auto unused = config.role == Role::client ? workloadOf(config).unusedByClient : nullptr;
  if (unused != nullptr && unused(config).has(option.setting())) return false;
  return option.roles.has(config.role) && affectsTest(option, config);
}

bool precedesTest(const Option& option, const Config& server) {
  return option.setting() == Setting::memMode && server.memMode == MemMode::dma;
}

bool affectsServer(const Option& option, const Config& agreed) {
  if (precedesTest(option, agreed)) return true;
  const auto unused = workloadOf(agreed).unusedByServer;
  return hasEffect(option, agreed) && (unused == nullptr || !unused(agreed).has(option.setting()));
}

bool validatesAtBothEnds(const Config& config) {
  const Workload& workload = workloadOf(config);
  return workload.uses(Setting::validate) && !workload.validatesAlone;
}

void ignore(const Option& option, Config& config) {
  if (!config.given(option.setting())) return;
  option.reset(config);
  config.ignoredSettings.add(option.setting());
}

u64 defaultOf(const Option& option, const Config& config) {
  static constexpr Config kFresh;
  const Defaults& defaults = workloadOf(config).defaults;
  switch (option.setting()) {
    case Setting::count: return config.duration != 0 || config.role == Role::server ? 0 : defaults.count;
    case Setting::delay: {
      const bool endless = config.role == Role::client && config.count == 0 && config.duration == 0;
      return endless && config.rate == 0 ? defaults.endlessDelay : 0;
    }
    case Setting::op:
      return static_cast<u64>(config.transport == Transport::ud ? Operation::send : defaults.op);
    case Setting::txdepth: return defaults.txdepth;
    case Setting::ackTimeout: return config.lossy ? kAckTimeout67ms : kFresh.ackTimeout;
    case Setting::size: return isAtomic(config.op) ? kAtomicSize : defaults.size;
    case Setting::qps: return config.transport == Transport::dc ? 2 : defaults.qps;
    case Setting::memMode: return static_cast<u64>(hasFastReg() ? defaults.memMode : MemMode::mr);
    default: return option.get(kFresh);
  }
}

void fillDefaults(Config& config) {
  // What has an effect depends on it.
  if (const Option& op = optionFor(Setting::op); !config.given(Setting::op))
    op.set(config, defaultOf(op, config));
  for (const Option& option : options())
    if (!hasEffect(option, config)) ignore(option, config);
  for (const Option& option : options())
    if (option.holdsNumber() && !config.given(option.setting()))
      option.set(config, defaultOf(option, config));
}

Status checkAmounts(const Config& config) {
  TRY(checkOperation(config));
  if (isAtomic(config.op) && config.size != kAtomicSize)
    return fail(EINVAL, "op={} moves {} bytes, not size={}", nameOf(config.op), kAtomicSize, config.size);
  if (config.sges > config.size)
    return fail(EINVAL, "sges may be at most size, which is {}, not {}", config.size, config.sges);
  if (config.rate != 0 && config.delay != 0)
    return fail(EINVAL, "rate and delay contradict: each sets the pace");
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
