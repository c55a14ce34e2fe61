// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/workloads/table.hpp"

#include "krping/command/command.hpp"
#include "krping/command/option.hpp"
#include "krping/conform/suite.hpp"
#include "krping/stress/walk.hpp"

namespace krping {
namespace {

struct Row {
  Test test;
  const Workload* workload;
  u32 variants = kEvery;  // the values of `fr`
};

constexpr Row kRows[] = {
    {Test::ping, &kPing},          //
    {Test::wlat, &kWriteLatency},  //
    {Test::rlat, &kReadLatency},   //
    {Test::slat, &kSendLatency},   //
    {Test::bw, &kBandwidth},       //
    {Test::rtt, &kRoundTrip},      //
    {Test::conform, &kConform},
    {Test::fr, &kFastRegScript, setOf({1, 2, 4})},
    {Test::fr, &kFastRegRate, setOf({3})},
    {Test::fr, &kFastRegTraffic, setOf({5, 6})},
    {Test::io, &kIo},
    {Test::churn, &kChurn},
    {Test::stress, &kStress},
};

}  // namespace

Result<const Workload*> findWorkload(const Config& config) {
  for (const Row& row : kRows)
    if (row.test == config.test && contains(row.variants, config.fr)) return row.workload;
  return unsupported("this version of krping cannot run {}", nameOf(config.test));
}

}  // namespace krping
