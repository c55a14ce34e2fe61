// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/floor.hpp"

#include <charconv>
#include <cmath>

#include "krping/command/command.hpp"
#include "krping/command/value.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// Takes k, M, G or T off the front, in either case: there is no use for thousandths here.
double takePrefix(std::string_view& unit) {
  const size_t power =
      unit.empty() ? unit.npos
                   : std::string_view("kmgt").find(static_cast<char>(std::tolower(static_cast<u8>(unit[0]))));
  if (power == unit.npos) return 1;
  const bool binary = unit.substr(1).starts_with('i');
  unit.remove_prefix(binary ? 2 : 1);
  return std::pow(binary ? 1024 : 1000, power + 1);
}

bool isOneOf(std::string_view typed, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return sameWord(typed, word); });
}

std::optional<double> bytesASecondIn(const std::string& typed) {
  std::string_view unit = typed;
  const double scale = takePrefix(unit);
  if (isOneOf(unit, {"bit", "bit/s", "bits/s", "bit/sec"})) return scale / 8;
  if (!isOneOf(unit, {"b", "b/s", "b/sec", "bps"})) return {};
  return unit[0] == 'B' ? scale : scale / 8;
}

std::optional<double> operationsASecondIn(const std::string& typed) {
  std::string_view unit = typed;
  const double scale = takePrefix(unit);
  if (unit.empty() || isOneOf(unit, {"/s", "op/s", "ops", "ops/s", "pps", "iops"})) return scale;
  return {};
}

std::optional<double> nanosecondsIn(const std::string& unit) {
  if (isOneOf(unit, {"ns", "nsec"})) return 1;
  if (isOneOf(unit, {"us", "usec"}) || unit == "\u00b5s" || unit == "\u03bcs") return 1e3;
  if (isOneOf(unit, {"ms", "msec"})) return 1e6;
  if (isOneOf(unit, {"s", "sec"})) return 1e9;
  return {};
}

constexpr Floor::Kind kFloorKinds[] = {
    {"--min-bandwidth", "RATE", "Fail below this bandwidth, such as 90Gb/s or 11.5GB/s", "bytes_per_sec",
     "bandwidth", false, bytesASecondIn, "90Gb/s or 11.5GB/s, where b is a bit and B a byte"},
    {"--min-rate", "RATE", "Fail below this many operations a second, such as 20000 or 1.5M", "ops_per_sec",
     "rate", false, operationsASecondIn, "20000, 20k or 1.5Mop/s"},
    {"--max-latency", "TIME", "Fail above this median latency, such as 2us", "lat_p50_ns", "median latency",
     true, nanosecondsIn, "2us, 1.5ms or 900ns"},
};

std::string missOf(const Floor& floor, const char* whose, u64 found) {
  const Floor::Kind& kind = *floor.kind;
  if (kind.isCeiling ? found <= floor.limit : found >= floor.limit) return {};
  const auto text = [&](u64 value) { return fullFigureText(kind.figure, static_cast<double>(value)); };
  return fmt::format("{} {} is {}, {} {} {}", whose, kind.noun, text(found),
                     kind.isCeiling ? "over" : "under", kind.flag, text(floor.limit));
}

}  // namespace

std::span<const Floor::Kind> Floor::kinds() { return kFloorKinds; }

Floor Floor::parse(const Kind& kind, const std::string& typed) {
  const std::string_view text = trimmed(typed);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const double limit =
      std::round(number * kind.scaleOf(std::string(trimmed({rest, text.end()}))).value_or(0));
  if (error == std::errc{} && limit >= 1 && limit < 1e19) return {&kind, static_cast<u64>(limit)};
  throw UsageError("{} takes an amount such as {}, not '{}'", kind.flag, kind.example, printable(typed));
}

void checkFloors(const Floors& floors, const Config& config) {
  for (const Floor& floor : floors) {
    if (config.role == Role::server)
      throw UsageError("{} is for the client, which measures", floor.kind->flag);
    if (floor.kind->isCeiling && timesQueueing(config))
      throw UsageError("{} needs bw to have a --rate: without one it times the wait in a full queue",
                       floor.kind->flag);
  }
}

std::string missedFloors(const Floors& floors, const FigureByKey& figure) {
  Strings misses;
  for (const Floor& floor : floors) {
    const std::string key = floor.kind->figure;
    const std::optional<u64> own = figure(key), peers = figure("peer_" + key);
    misses.push_back(
        own ? missOf(floor, "the", *own)
            : fmt::format("the run has no {} for {} to judge", floor.kind->noun, floor.kind->flag));
    if (peers) misses.push_back(missOf(floor, "the other direction's", *peers));
  }
  std::erase(misses, "");
  return join(misses, "; ");
}

}  // namespace krping::tool
