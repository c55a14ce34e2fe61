// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What UC and UD have in common.
#pragma once

#include "krping/conform/fixture.hpp"

namespace krping::conform {

// A message that finds no receive is lost, and the next one arrives.
Status senderDoesNotWait(Fixture& test, kp_qp_type type);

}  // namespace krping::conform
