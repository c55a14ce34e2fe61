// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The first rung of the ladder: whether an address leads to an RDMA port that can be tested.
#pragma once

#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/hosts/machine.hpp"

namespace krping::tool {

inline constexpr const char* kNoDevice =
    "no RDMA device; `rdma link add rxe0 type rxe netdev eth0` makes one in software";

std::string notActive(const Machine& port);

// What can be done with a device that has no kernel verbs.
std::string withoutKernelVerbs(const std::string& device);
// Empty if there is no fault.
std::string deviceFault(const Machine& machine, const Invocation& invocation);

}  // namespace krping::tool
