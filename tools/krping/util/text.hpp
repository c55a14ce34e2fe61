// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Text for people, and text made safe for whatever reads it next.
#pragma once

#include <optional>
#include <string_view>

#include "tools/krping/util/common.hpp"

namespace krping::tool {

Strings split(std::string_view text, char separator);  // leaves out empty pieces
std::string join(const Strings& pieces, std::string_view separator);
std::optional<u64> toNumber(std::string_view text);  // plain decimal digits only

// Escapes what a terminal or a line-based format would act on.
std::string printable(std::string_view text);
std::string shellQuoted(std::string_view text);
std::string xmlEscaped(std::string_view text);
std::string csvCell(std::string_view text);

// To three digits: "12.3 us", "4.56 GB/s", "789 k/s".
std::string timeText(double nanoseconds);
std::string byteRateText(double bytesPerSecond);
std::string gigabitsText(double bytesPerSecond);  // always in Gb/s
// In the unit that leads, and in both: "4.56 GB/s (36.5 Gb/s)".
std::string bandwidthText(double bytesPerSecond);
std::string bothBandwidthsText(double bytesPerSecond);
// --report-gbits, for the whole process.
void leadWithGigabits();
bool gigabitsLead();
std::string rateText(double perSecond);
// Exact, and valid in a command: "64", "4k", "1m".
std::string sizeText(u64 bytes);

// Left-aligned columns.
std::string aligned(const std::vector<Strings>& rows);

}  // namespace krping::tool
