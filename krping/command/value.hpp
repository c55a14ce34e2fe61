// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One option's value, from text and to text.
#pragma once

#include "krping/base/error.hpp"
#include "krping/command/option.hpp"

namespace krping {

std::string_view trimmed(std::string_view text);
// Trimmed, and without the byte order mark or the final NULs that editors and C programs add.
std::string_view withoutWrapping(std::string_view text);

// For an option that holdsNumber(). A choice's value is a flag's: 0 or 1.
Result<u64> parseNumeric(const Option& option, std::string_view typed);
Status parseAddress(const Option& option, std::string_view typed, kp_address& address);
Status parseCpus(const Option& option, std::string_view typed, CpuList& cpus);
Status parseText(const Option& option, std::string_view typed, std::span<char> text);

// What parses back to the same value.
void printValue(const Option& option, const Config& config, TextWriter& out);

}  // namespace krping
