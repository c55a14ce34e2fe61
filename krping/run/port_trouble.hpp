// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A port that is down, or out of this backend's reach. rdma_cm would say only that nothing answers, or that
// there is no device.
#pragma once

#include "krping/command/config.hpp"
#include "krping/verbs/inventory.hpp"

namespace krping {

// "port 1 of mlx5_0 is DOWN"
void describeTrouble(const Port& port, TextWriter& out);

// Before a run: describes a port that it is sure to need. That is a failure, which quotes `trouble`, only if
// the run can neither pass nor wait.
Status checkPorts(const Config& config, TextWriter& trouble);

// After one has failed with `code`: describes the ports that may be why. `device` is the one that it has
// opened, if any.
void suspectPorts(const Config& config, int code, std::string_view device, TextWriter& trouble);

}  // namespace krping
