// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/table.hpp"

#include "krping/command/command.hpp"

namespace krping {
namespace {

struct Row {
  Test test;
  const Workload* workload;
};

constexpr Row kRows[] = {
    {Test::ping, &kPing},          //
    {Test::wlat, &kWriteLatency},  //
    {Test::rlat, &kReadLatency},   //
    {Test::slat, &kSendLatency},   //
    {Test::bw, &kBandwidth},       //
    {Test::rtt, &kRoundTrip},      //
};

}  // namespace

Result<const Workload*> findWorkload(const Config& config) {
  for (const Row& row : kRows)
    if (row.test == config.test) return row.workload;
  return fail(EOPNOTSUPP, "this version of krping cannot run {}", nameOf(config.test));
}

}  // namespace krping
