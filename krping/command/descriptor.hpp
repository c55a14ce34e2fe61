// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// All that is known of a workload outside its folder. The parser, the wire, configfs, the program, the
// options' reference and the tests of faults follow from it, so a new workload is a folder that defines one
// of these, and a row in workloads/table.cpp.
#pragma once

#include "krping/base/error.hpp"
#include "krping/base/function.hpp"
#include "krping/command/option.hpp"

namespace krping {

struct WorkloadOps;  // how it runs: run/workload.hpp

// The figure that stands for a run.
enum class Headline : u8 {
  latency,
  roundTrip,  // a latency, of which the program prints each
  bandwidth,
  rate,
  cases,  // none: it is a suite, which runs once
};

struct Defaults {
  Operation op = Config().op;
  u64 count = 0;
  u32 size = Config().size;
  u32 txdepth = Config().txdepth;
  u32 qps = 1;
  MemMode memMode = MemMode::mr;  // `reg` is `mr` in user space
  u64 endlessDelay = 0;           // the `delay` of a run that has neither a count nor a duration
};

// A command for the project's own tests to take.
struct Sample {
  enum Taker : u8 {
    kFaults = 1 << 0,    // each fault of the simulated fabric at each moment, so it must be over soon
    kAdapters = 1 << 1,  // each imitated driver, with a count and a txdepth of the test's own
    kGuests = 1 << 2,  // real kernels, likewise with a count; shallow queues keep an emulated CPU responsive
  };
  // Of the device, which skips it otherwise.
  enum class Needs : u8 { sends, rkeys, fastReg, noIwarp };

  const char* client;
  u32 takers = kFaults | kAdapters | kGuests;
  Needs needs = Needs::rkeys;
  // For kFaults.
  const char* server = "";
  u32 features = KP_FEATURE_FAST_REG;
};

inline constexpr u32 kUserSpaceFeatures = KP_FEATURE_MW | KP_FEATURE_NO_DRAIN;

// What the run applies, whatever its workload.
inline constexpr Settings kRunSettings{Setting::role,  Setting::persistent, Setting::addr,    Setting::device,
                                       Setting::port,  Setting::srcAddr,    Setting::tos,     Setting::test,
                                       Setting::cpu,   Setting::numa,       Setting::timeout, Setting::seed,
                                       Setting::dryRun};
// Those of an RC QP on InfiniBand and RoCE.
inline constexpr Settings kRetrySettings{Setting::retry, Setting::rnrRetry, Setting::ackTimeout};
// What a session applies for flows that keep to the connection which it gives them.
inline constexpr Settings kFlowSettings =
    kRetrySettings |
    Settings{Setting::count,   Setting::duration,     Setting::size, Setting::qps,        Setting::threads,
             Setting::memMode, Setting::localDmaLkey, Setting::cq,   Setting::compVector, Setting::srq,
             Setting::mtu,     Setting::manualQp,     Setting::wait, Setting::debug};
// For a flow that times one iteration after another, and calls proceed().
inline constexpr Settings kLatencySettings{Setting::warmup, Setting::delay, Setting::rate, Setting::samples};

using NameLister = void (*)(FunctionRef<void(std::string_view name)> visit);

struct Workload {
  Option keyword;  // from keywordFor()
  Headline headline;
  Defaults defaults;

  // Those that have an effect, besides kRunSettings. Any other is listed as ignored.
  Settings settings;
  // Those of them that the rest of a command leaves without effect: at both ends, or at one.
  Settings (*unused)(const Config& config) = nullptr;
  Settings (*unusedByClient)(const Config& config) = nullptr;
  Settings (*unusedByServer)(const Config& agreed) = nullptr;
  // The values of `op` and `transport` that it takes, if it has those settings.
  Operations operations;
  Transports transports;
  // Refuses amounts that it cannot run with.
  Status (*checkAmounts)(const Config& config) = nullptr;

  bool solo = false;                 // it makes both ends itself
  bool suitsOlderPeers = false;      // rping and the older krping serve it
  bool validatesAlone = false;       // `validate` at one end needs nothing of the other
  NameLister forEachCase = nullptr;  // the names that `only` and `skip` take

  std::span<const Sample> samples;
  std::span<const Workload> variants;  // of a numbered keyword, from 1: each stands in for this one
  const WorkloadOps* ops = nullptr;

  const char* name() const { return keyword.name; }
  Test number() const { return static_cast<Test>(keyword.choice); }
  bool uses(Setting setting) const { return kRunSettings.has(setting) || settings.has(setting); }
};

// The number is on the wire, and so for ever.
consteval Option keywordFor(const char* name, u8 number, const char* help) {
  return {.name = name, .kind = Kind::choice, KRPING_FIELD(test), .choice = number, .help = help};
}

inline constexpr size_t kMostWorkloads = 32;

// In the order in which the manual lists them. The first is the default.
std::span<const Workload* const> workloads();

// Null for one of a later release.
const Workload* findWorkload(u64 number);
const Workload* findWorkload(std::string_view name);
// Its variant, if it has such.
const Workload& workloadOf(const Config& config);

}  // namespace krping
