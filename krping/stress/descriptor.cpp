// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/stress/walk.hpp"

namespace krping {
namespace {

constexpr Sample kSamples[] = {
    {"stress,count=5,size=256,seed=1", Sample::kFaults},
    {"stress,count=0,size=8k", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kStress{
    .keyword =
        keywordFor("stress", 8, "Seeded random verbs checked against a model, on the device that owns addr"),
    .headline = Headline::rate,
    .defaults = {.count = 5000, .size = 128 * kKiB, .qps = 2},
    .settings = {Setting::only, Setting::skip, Setting::ops, Setting::count, Setting::duration, Setting::size,
                 Setting::txdepth, Setting::qps, Setting::memMode, Setting::cq, Setting::debug,
                 Setting::lossy, Setting::ackTimeout},
    .solo = true,
    .forEachCase = forEachStressCase,
    .samples = kSamples,
    .ops = &kStressOps,
};

}  // namespace krping
