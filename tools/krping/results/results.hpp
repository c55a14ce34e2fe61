// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What `check`, `sweep` and --save keep, and `compare` and `report` read: see Documentation/results.md.
#pragma once

#include <optional>
#include <span>

#include "tools/krping/hosts/machine.hpp"
#include "tools/krping/results/floor.hpp"
#include "tools/krping/results/report.hpp"
#include "tools/krping/results/tally.hpp"

namespace krping::tool {

using Samples = std::vector<u64>;

// Begins the name of a case that `check` ran whole on the remote host.
inline constexpr const char* kRemotePrefix = "server:";
// Likewise for one that it ran between two ports the other way round.
inline constexpr const char* kReversePrefix = "reverse:";

u64 median(Samples samples);
// A figure's value in the unit that its key implies.
std::string figureText(std::string_view key, double value);
// The same, but a bandwidth in both of its units.
std::string fullFigureText(std::string_view key, double value);

// What a run was granted, and where it ran, by the report's keys.
using Conditions = std::map<std::string, std::string>;
Conditions conditionsOf(const Report& report);
// "mtu 4096, retry 7"
std::string conditionsText(const Conditions& conditions);

struct Case : Verdict {
  std::string fullGroup() const { return device.empty() ? group : device + '/' + group; }
  std::string id() const { return fullGroup() + '/' + name; }
  std::string nameOnItsHost() const;
  // One of the suite's cases, and not the run of the suite.
  bool isConformanceCase() const { return group == "conform" && name.contains('.'); }
  // Its figures hold, though they may have missed a floor.
  bool isMeasured() const { return result == "pass" || code == kMissedFloor; }
  // Takes one more run of the case. The first that does not pass decides.
  void record(const Report& report);
  u64 figure(const std::string& key) const { return figures.contains(key) ? median(figures.at(key)) : 0; }

  std::string group;   // a rung, or a sweep's test
  std::string device;  // "mlx5_0:1", in a check of several
  std::string hint;
  std::string command;
  std::string serverCommand;
  std::string reproduce;
  u64 elapsed = 0;
  Counters counters;  // over all its runs

  // A measurement is the point `at` on the `axis` of a `series`.
  std::string series;
  std::string axis;
  u64 at = 0;
  std::string label;     // of a value that is no amount, such as a keyword; `at` then only counts
  std::string headline;  // the key of the figure that stands for it
  std::map<std::string, Samples> figures;  // by the report's keys: one sample from each run
  Histogram histogram;                     // of the last run
  Conditions conditions;                   // likewise
};

struct Results {
  Tally tally() const { return Tally(cases); }
  // Each stretch of cases that have one group.
  std::vector<std::span<const Case>> groups() const;
  // "stopped" stands; otherwise the result follows from the cases.
  void conclude();
  void setFloors(const Floors& all) {
    for (const Floor& floor : all) floors[floor.key()] = floor.limit;
  }

  std::string file;  // where it was read from; not saved
  std::string kind;  // "check", "sweep" or "run"
  std::string result;
  std::string running;  // in a draft: the id of the case that has begun
  std::string time;
  bool user = false;
  bool remote = false;
  bool everyDevice = false;  // a check that was given none
  bool twoPorts = false;     // of this host
  Strings points;            // the ids of the cases that a sweep was asked for
  Strings only;              // the globs of a check
  Strings skip;
  Strings with;             // its disturbances
  std::optional<u64> seed;  // of a check that was given one
  std::map<std::string, u64> floors;
  std::vector<Machine> devices;  // of a check of several; `client` and `server` are the first
  Machine client;
  Machine server;
  std::vector<Case> cases;
};

class Testbed;
Results beginResults(std::string kind, Testbed& testbed, const std::string& options, bool user);
// The test and what else shapes its figures, less the option that is swept: "bw,op=read".
std::string seriesOf(const std::string& command, const std::string& axis);
// A single run, as a case.
Case caseOf(const Report& report);
// Takes one more run of a single command: the run is the first case, and its conformance cases follow.
void recordRun(Results& results, const Report& report);

// The last of the runs, with the cases and the figures of them all.
std::string toJson(const Report& report, const Results& runs);
std::string toJson(const Results& results);
std::string toJson(const std::vector<Machine>& ports);
std::string toJson(const Strings& names);
std::string toJson(const std::vector<Report>& reports);
std::string toKtap(const Results& results);
std::string toJunit(const Results& results);
std::string toCsv(const Results& results);
// Throws a UsageError that names the file.
Results loadResults(const std::string& path);

}  // namespace krping::tool
