// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Results as version 1 of the format has them, and ways to vary them with jq.
#pragma once

#include <fmt/core.h>

#include "tests/system/harness/tool.hpp"

namespace krping::test {

// What krping 1.0.0 saved of `conform --only 'errors.lkey*'` and of `sweep bw --sizes 64,1k`, on rxe.
inline const std::string kReleasedConform = "tests/released/recorded/conform.json";
inline const std::string kReleasedSweep = "tests/released/recorded/sweep.json";

inline const std::string kSaved = R"({
 "format": "krping-results", "version": 1, "kind": "check", "time": "2026-01-01T00:00:00Z", "result": "pass",
 "client": {"host": "a", "addr": "192.0.2.1", "device": "rxe0", "driver": "rdma_rxe", "kernel": "6.1", "mtu": 1500},
 "server": {"addr": "192.0.2.2"},
 "cases": [
  {"group": "ping", "name": "ping", "result": "pass"},
  {"group": "latency", "name": "wlat,size=64", "result": "pass", "series": "wlat", "axis": "size", "at": 64,
   "headline": "lat_p50_ns", "figures": {"lat_p50_ns": [1000, 1010, 1020]}, "histogram": [[1000, 9], [2000, 1]]},
  {"group": "bandwidth", "name": "bw,size=64", "result": "pass", "series": "bw", "axis": "size", "at": 64,
   "headline": "bytes_per_sec", "figures": {"bytes_per_sec": [5000000, 7000000, 10000000]}}
 ]
})";

inline std::string edited(const std::string& edit, const std::string& name = "new.json") {
  return scratchFile(name, jq(kSaved, edit));
}

inline Ran compareAfter(const std::string& edit, const std::string& flags = "") {
  return tool(fmt::format("compare {} {} {}", edited(".", "old.json"), edited(edit), flags));
}

}  // namespace krping::test
