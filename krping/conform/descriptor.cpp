// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/suite.hpp"

namespace krping {
namespace {

constexpr Sample kSamples[] = {
    {"conform,only=keys.stale.write", Sample::kFaults},
    {.client = "conform,only=windows.type2.stale.write",
     .takers = Sample::kFaults,
     .features = kUserSpaceFeatures},
    {"conform", Sample::kGuests},
};

}  // namespace

extern constinit const Workload kConform{
    .keyword = keywordFor("conform", 7, "The conformance suite, on the device that owns addr"),
    .headline = Headline::cases,
    .settings = {Setting::only, Setting::skip, Setting::strict, Setting::thorough, Setting::memMode,
                 Setting::cq, Setting::debug, Setting::lossy, Setting::ackTimeout},
    .solo = true,
    .forEachCase = forEachConformanceCase,
    .samples = kSamples,
    .ops = &kConformOps,
};

}  // namespace krping
