// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Standard output, and what only a terminal gets: colour and a progress bar.
#pragma once

#include <optional>
#include <string_view>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

bool outputIsTerminal();

// Both take the progress bar off first, and flush. Any thread may call them.
void say(std::string_view text);
void warn(std::string_view line);  // to standard error, after "krping: "
// Throws if some output was lost.
void finishOutput();

// `text`, in the colour of a result such as "pass".
std::string coloured(std::string_view result, std::string_view text);

// On standard error. Work without an end has no fraction.
void showProgress(std::optional<double> fraction, std::string_view status);
void hideProgress();

}  // namespace krping::tool
