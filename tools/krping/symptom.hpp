// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a case failed, less what differs from one run of the same fault to the next.
#pragma once

#include "tools/krping/results.hpp"

namespace krping::tool {

// As it was saved. Empty if the case did not fail, or its file does not say.
const std::string& symptomOf(const Case& one);
bool sameSymptom(std::string_view one, std::string_view other);

}  // namespace krping::tool
