// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/ladder.hpp"

#include <algorithm>

#include "krping/recover/recover.hpp"

namespace krping::tool {
namespace {

using Steps = std::vector<Step>;
using Words = std::initializer_list<std::string>;

void add(std::string& options, const std::string& option) {
  options += (options.empty() ? "" : ",") + option;
}

// Windows are only for a ping, and only for its client.
Step keyedPing(Step step, const std::string& mode) {
  if (!mode.empty()) add(step.options, "mem_mode=" + mode);
  if (!mode.empty() && mode != "mw") add(step.serverOptions, "mem_mode=" + mode);
  return step;
}

Step keyed(const Step& step, const std::string& mode) { return keyedPing(step, mode == "mw" ? "" : mode); }

// No inline data, and in the kernel no registration.
Step plainestSend(bool user) {
  if (user) return {"send", "slat,count=1,inline=0"};
  return {"send", "slat,count=1,inline=0,local_dma_lkey", "local_dma_lkey"};
}

Step validatedPing(const std::string& name, const std::string& options, const std::string& mode) {
  return keyedPing({name, options + ",validate"}, mode.empty() ? "mr" : mode);
}

// The SENDs are for a device that has no rkey to give.
Steps sizeSteps(const std::string& mode) {
  Steps steps;
  for (const std::string& size : Words{"size=1", "size=1025", "size=4097", "size=65535", "size=1m"})
    steps.push_back(validatedPing(size, "count=2," + size, mode));
  for (const std::string& size : Words{"size=1025", "size=65535"})
    steps.push_back(keyed({"send," + size, "slat,count=2,validate,inline=0," + size}, mode));
  return steps;
}

// Never mem_mode=dma unasked, since it opens all memory to the peer.
Steps memorySteps(const LadderChoice& choice) {
  const auto ping = [](const char* name, const std::string& options, const char* server = "") {
    return Step{name, "count=10,size=8197,validate," + options, server};
  };
  if (choice.user)
    return {ping("mw_type=1", "mem_mode=mw,mw_type=1"), ping("mw_type=2", "mem_mode=mw,mw_type=2"),
            ping("server_inv", "mem_mode=mw,server_inv")};
  return {ping("reg", "mem_mode=reg"), ping("server_inv", "server_inv"),
          ping("read_inv", choice.memMode.empty() ? "read_inv" : "read_inv,mem_mode=" + choice.memMode),
          keyedPing(ping("local_dma_lkey", "local_dma_lkey", "local_dma_lkey"), choice.memMode)};
}

Steps fastRegistrationSteps(const std::string& mode) {
  Steps steps;
  for (const int test : {1, 2, 3, 4, 5, 6}) {
    const std::string name = "fr=" + std::to_string(test);
    const char* amount = test == 3 ? ",count=300,size=16k" : test >= 5 ? ",count=100,size=4k,txdepth=12" : "";
    steps.push_back(keyed({name, name + amount}, mode));
  }
  return steps;
}

// For a time, not a count: that suits an adapter and an emulator alike.
Steps measuredSteps(Words tests, Words sizes, const char* options, const std::string& mode) {
  Steps steps;
  for (const std::string& test : tests) {
    for (const std::string& size : sizes) {
      std::string name = test;
      add(name, "size=" + size);
      steps.push_back(keyed({name, name + ",duration=100ms," + options}, mode));
    }
  }
  return steps;
}

Rung recoveryRung(const std::vector<std::string>& with) {
  Rung rung{"recover",
            {"sizes"},
            "how the driver flushes its queues, and its handlers of netdev events and of removal"};
  for (const std::string name : kDisturbances)
    if (std::ranges::count(with, name) != 0)
      rung.steps.push_back({name, "recover,with=" + (isOfTheHost(name) ? "outside" : name)});
  return rung;
}

// conform comes early, so that the rungs above it can steer round what it finds.
std::vector<Rung> rungsFor(const LadderChoice& choice) {
  const std::string& mode = choice.memMode;
  // conform and stress choose their own keys, but the global one only if they may.
  const std::string solo = std::string(mode == "dma" ? ",mem_mode=dma" : "") + (choice.lossy ? ",lossy" : "");
  const std::string seed = "seed=" + std::to_string(choice.seed.value_or(1));
  const char* const windowsOrRegions =
      choice.user ? "how the driver binds and invalidates memory windows"
                  : "the driver's map_mr_sg, and its handling of REG_MR, LOCAL_INV, SEND_WITH_INV and fences";
  return {
      {"device",
       {},
       "`rdma link`, `ip address` and `krping devices`; the cable, the switch port and the subnet manager"},
      {"connect",
       {"device"},
       "the route, the GID table, a firewall, the MTU at both ends; the driver's queue pair set-up and SEND",
       {plainestSend(choice.user)}},
      {"ping",
       {"connect"},
       "the driver's RDMA READ and WRITE, its registration of memory and its DMA mapping",
       {validatedPing("one", "count=1", mode)}},
      {"sizes",
       {"ping"},
       "the MTU along the path; how the driver segments messages and walks page lists",
       sizeSteps(mode)},
      {"conform",
       {"connect"},
       "the case's entry in the manual's list of conformance cases",
       {{"suite", "conform" + solo + (choice.thorough ? ",thorough" : "")}}},
      {"memory", {"ping"}, windowsOrRegions, memorySteps(choice)},
      {"fr",
       {"ping"},
       "the states and keys of the driver's regions, and how it flushes a queue after an error",
       fastRegistrationSteps(mode)},
      {"stress",
       {"sizes"},
       "the last operations, which the report of the line below lists",
       {{seed, (choice.thorough ? "stress,count=50000" : "stress,count=1000") + solo +
                   (choice.seed ? "" : "," + seed)}}},
      {"io",
       {"sizes"},
       "registration under load, scatter lists, and the depth of the driver's queues",
       {keyed({"validate", "io,count=200,size=16k,validate"}, mode)}},
      {"latency",
       {"sizes"},
       "inline data, completion events, and lost packets in `rdma statistic`",
       measuredSteps({"wlat", "rlat", "slat"}, {"64", "4k"}, "warmup=10,samples", mode),
       true},
      {"bandwidth",
       {"sizes"},
       "flow control on the fabric, unsignalled requests, and retries in `rdma statistic`",
       measuredSteps({"bw,op=write", "bw,op=read", "bw,op=send"}, {"64", "4k", "64k"}, "txdepth=32", mode),
       true},
  };
}

}  // namespace

bool isOfTheHost(const std::string& disturbance) {
  return std::ranges::count(kDisturbanceNames, disturbance) == 0;
}

std::vector<Rung> ladder(const LadderChoice& choice) {
  std::vector<Rung> rungs = rungsFor(choice);
  if (!choice.with.empty()) rungs.push_back(recoveryRung(choice.with));
  for (Rung& rung : rungs) {
    // A server goes by its client in both.
    for (Step& step : rung.steps) {
      if (choice.poll) add(step.options, "poll");
      if (choice.seed) add(step.options, "seed=" + std::to_string(*choice.seed));
    }
  }
  return rungs;
}

}  // namespace krping::tool
