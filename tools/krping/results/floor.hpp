// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// --min-bandwidth, --min-rate and --max-latency: figures that a run must reach.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "krping/command/config.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

// The symptom of a run that has done its work, but too slowly.
inline constexpr const char* kMissedFloor = "floor";

struct Floor {
  struct Kind {
    const char* flag;
    const char* placeholder;
    const char* help;
    const char* figure;  // the report's key
    const char* noun;
    bool isCeiling;
    std::optional<double> (*scaleOf)(const std::string& unit);
    const char* example;
  };

  static std::span<const Kind> kinds();
  // Throws a UsageError.
  static Floor parse(const Kind& kind, const std::string& typed);
  // In results: "min_bytes_per_sec".
  std::string key() const { return (kind->isCeiling ? "max_" : "min_") + std::string(kind->figure); }

  const Kind* kind;
  u64 limit;
};

using Floors = std::vector<Floor>;
using FigureByKey = std::function<std::optional<u64>(const std::string& key)>;

// Throws a UsageError if this command's figures would not mean what a floor takes them for.
void checkFloors(const Floors& floors, const Config& config);
// Empty if every one is met; in a duplex run, by each direction.
std::string missedFloors(const Floors& floors, const FigureByKey& figure);

}  // namespace krping::tool
