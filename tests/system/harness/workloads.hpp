// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the tests of faults put through each fault. A new workload adds its line here.
#pragma once

#include <array>

namespace krping::test {

// Clients' options, for tests that repeat for any count. Shallow queues keep an emulated CPU responsive.
inline constexpr std::array kWorkloads{
    "ping,validate,size=5k",
    "wlat,validate",
    "rlat,poll",
    "slat,srq",
    "rtt,qps=2,delay=1ms",
    "bw,txdepth=4,qps=2,threads=2",
    "bw,op=send,txdepth=4,duplex,validate",
    "fr=3,txdepth=4",
    "fr=5,txdepth=4",
    "fr=6,txdepth=6",
    "io,txdepth=4,validate",
    "churn,qps=2",
};

// Tests that run once.
inline constexpr std::array kSingleShots{"fr=1", "fr=2", "fr=4"};

// Tests that make both ends themselves, and go on for seconds at least.
inline constexpr std::array kSoloWorkloads{"conform", "stress,count=0,size=8k"};

// A count that no run reaches.
inline constexpr const char* kEndless = ",count=1000000000000";

}  // namespace krping::test
