// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A conformance case's lines in a report. The engine writes them, and the program when it changes a verdict.
#pragma once

#include "krping/base/text.hpp"

namespace krping::ktap {

// What the QPs tell of a failed case. It goes first.
inline constexpr std::string_view kEvidence = "# | ";

inline void printEvidence(std::string_view line, TextWriter& out) { out.print("{}{}\n", kEvidence, line); }

// How a case failed, whether or not that was expected. It goes before the result.
inline void printSeen(std::string_view name, std::string_view seen, std::string_view code, TextWriter& out) {
  out.print("# {}: {}", name, seen);
  if (!code.empty()) out.print(" [{}]", code);
  out.append("\n");
}

inline void printResult(bool ok, u64 number, std::string_view name, std::string_view directive,
                        TextWriter& out) {
  out.print("{} {} {}{}{}\n", ok ? "ok" : "not ok", number, name, directive.empty() ? "" : " # ", directive);
}

inline void printSkip(u64 number, std::string_view name, std::string_view why, TextWriter& out) {
  out.print("ok {} {} # SKIP {}\n", number, name, why);
}

}  // namespace krping::ktap
