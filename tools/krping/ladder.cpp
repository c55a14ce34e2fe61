// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/ladder.hpp"

namespace krping::tool {
namespace {

std::vector<Step> sizeSteps() {
  std::vector<Step> steps;
  for (const char* size : {"1", "1025", "4097", "65535", "1m"})
    steps.push_back({fmt::format("size={}", size), fmt::format("count=2,validate,mem_mode=mr,size={}", size),
                     "mem_mode=mr"});
  return steps;
}

// Never mem_mode=dma, which opens all memory to the peer.
std::vector<Step> memorySteps(bool user) {
  const auto ping = [](const char* name, const char* options, const char* server = "") {
    return Step{name, fmt::format("count=10,size=8197,validate,{}", options), server};
  };
  if (user)
    return {ping("mw_type=1", "mem_mode=mw,mw_type=1"), ping("mw_type=2", "mem_mode=mw,mw_type=2"),
            ping("server_inv", "mem_mode=mw,server_inv")};
  return {ping("reg", "mem_mode=reg"), ping("server_inv", "server_inv"), ping("read_inv", "read_inv"),
          ping("local_dma_lkey", "local_dma_lkey", "local_dma_lkey")};
}

std::vector<Step> fastRegistrationSteps() {
  std::vector<Step> steps;
  for (const int test : {1, 2, 3, 4, 5, 6}) {
    const char* amount = test == 3 ? ",count=300,size=16k" : test >= 5 ? ",count=100,size=4k,txdepth=12" : "";
    steps.push_back({fmt::format("fr={}", test), fmt::format("fr={}{}", test, amount)});
  }
  return steps;
}

// For a time, not a count: that suits an adapter and an emulator alike.
std::vector<Step> measuredSteps(const Strings& tests, const Strings& sizes, const char* options) {
  std::vector<Step> steps;
  for (const std::string& test : tests) {
    for (const std::string& size : sizes) {
      const std::string name = fmt::format("{},size={}", test, size);
      steps.push_back({name, fmt::format("{},duration=100ms,{}", name, options)});
    }
  }
  return steps;
}

}  // namespace

std::vector<Rung> ladder(bool user) {
  const char* const windowsOrRegions =
      user ? "how the driver binds and invalidates memory windows"
           : "the driver's map_mr_sg, and its handling of REG_MR, LOCAL_INV, SEND_WITH_INV and fences";
  return {
      {"device",
       {},
       "`rdma link`, `ip address` and `krping devices`; the cable, the switch port and the subnet manager"},
      {"connect",
       {"device"},
       "the route, the GID table, a firewall, the MTU at both ends; the driver's queue pair set-up and SEND",
       {{"send", "slat,count=1"}}},
      {"ping",
       {"connect"},
       "the driver's RDMA READ and WRITE, its registration of memory and its DMA mapping",
       {{"one", "count=1,validate,mem_mode=mr", "mem_mode=mr"}}},
      {"sizes",
       {"ping"},
       "the MTU along the path; how the driver segments messages and walks page lists",
       sizeSteps()},
      {"memory", {"ping"}, windowsOrRegions, memorySteps(user)},
      {"fr",
       {"ping"},
       "the states and keys of the driver's regions, and how it flushes a queue after an error",
       fastRegistrationSteps()},
      {"conform",
       {"ping"},
       "the case's entry in the manual's list of conformance cases",
       {{"suite", "conform"}}},
      {"stress",
       {"sizes", "memory"},
       "the last operations, which the report of the line below lists",
       {{"seed=1", "stress,count=1000,seed=1"}}},
      {"io",
       {"sizes", "memory"},
       "registration under load, scatter lists, and the depth of the driver's queues",
       {{"validate", "io,count=200,size=16k,validate"}}},
      {"latency",
       {"sizes"},
       "inline data, completion events, and lost packets in `rdma statistic`",
       measuredSteps({"wlat", "rlat", "slat"}, {"64", "4k"}, "warmup=10,samples"),
       true},
      {"bandwidth",
       {"sizes"},
       "flow control on the fabric, unsignalled requests, and retries in `rdma statistic`",
       measuredSteps({"bw,op=write", "bw,op=read"}, {"64", "4k", "64k"}, "txdepth=32"),
       true},
  };
}

}  // namespace krping::tool
