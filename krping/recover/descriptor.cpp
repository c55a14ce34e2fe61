// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/recover/recover.hpp"

namespace krping {
namespace {

constexpr Sample kSamples[] = {
    {"recover,count=1,qps=1,txdepth=1,size=64,with=disconnect", Sample::kFaults},
};

}  // namespace

extern constinit const Workload kRecover{
    .keyword = keywordFor("recover", 11, "Storage-shaped I/O that is disturbed, reconnects and goes on"),
    .headline = Headline::rate,
    .defaults = {.count = 12, .size = 16 * kKiB, .txdepth = 4, .qps = 2},
    .settings = {Setting::with, Setting::count, Setting::duration, Setting::size, Setting::txdepth,
                 Setting::qps, Setting::cq, Setting::ackTimeout, Setting::wait, Setting::debug},
    .unused =
        [](const Config& config) { return expectsOutside(config) ? Settings() : Settings{Setting::wait}; },
    .solo = true,
    .samples = kSamples,
    .ops = &kRecoverOps,
};

}  // namespace krping
