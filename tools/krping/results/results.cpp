// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/results/results.hpp"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "krping/verbs/inventory.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/hosts/device_name.hpp"
#include "tools/krping/hosts/testbed.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr const char* kFigures[] = {"iterations",         "ops_per_sec", "bytes_per_sec",  "peer_ops_per_sec",
                                    "peer_bytes_per_sec", "lat_min_ns",  "lat_avg_ns",     "lat_p50_ns",
                                    "lat_p99_ns",         "lat_p999_ns", "lat_max_ns",     "cpu_ns_per_op",
                                    "peer_cpu_ns_per_op", "lost_msgs",   "recover_min_ns", "recover_avg_ns",
                                    "recover_max_ns"};
constexpr const char* kConditions[] = {"mtu",       "rd_atomic",   "rxdepth",     "sges", "retry",
                                       "rnr_retry", "ack_timeout", "comp_vector", "cpus", "numa"};

std::string headlineOf(const Report& report) {
  if (report.has("recover_avg_ns")) return "recover_avg_ns";
  // At a given rate the bandwidth is given too.
  if (isHeadedBy(report["test"], Headline::bandwidth) && report.number("rate") == 0) return "bytes_per_sec";
  return report.has("lat_p50_ns") ? "lat_p50_ns" : "ops_per_sec";
}

// Of several runs of a conformance case, the gravest stands.
auto gravity(const Verdict& verdict) {
  static constexpr std::string_view kOutcomes[] = {"skip", "pass", "xpass", "xfail", "fail"};
  return std::ranges::find(kOutcomes, verdict.outcome());
}

// Where this host's end is: an address, or the name of a device.
std::string clientsPlace(const Config& config, const std::string& server, bool local) try {
  if (config.given(Setting::srcAddr)) return addressText(config.srcAddr);
  if (config.given(Setting::device) && config.role == Role::client)
    return addressText(withoutDeviceName(config).srcAddr);
  return local ? server : sourceFor(server);
} catch (const Trouble&) {  // describing the device, or the run, will tell
  return config.device.data();
}

std::string utcNow() {
  const time_t now = time(nullptr);
  char text[32];
  return {text, strftime(text, sizeof text, "%FT%TZ", gmtime(&now))};
}

}  // namespace

u64 median(Samples samples) {
  if (samples.empty()) return 0;
  std::ranges::sort(samples);
  return std::midpoint(samples[(samples.size() - 1) / 2], samples[samples.size() / 2]);
}

std::string figureText(std::string_view key, double value) {
  if (key.ends_with("_ns") || key.ends_with("_ns_per_op")) return timeText(value);
  if (key.ends_with("_msgs")) return fmt::format("{:.0f}", value);
  return key.ends_with("bytes_per_sec") ? bandwidthText(value) : rateText(value);
}

std::string fullFigureText(std::string_view key, double value) {
  return key.ends_with("bytes_per_sec") ? bothBandwidthsText(value) : figureText(key, value);
}

Conditions conditionsOf(const Report& report) {
  Conditions conditions;
  for (const char* key : kConditions)
    if (report.has(key)) conditions[key] = report[key];
  return conditions;
}

std::string conditionsText(const Conditions& conditions) {
  Strings parts;
  for (const char* key : kConditions)
    if (conditions.contains(key)) parts.push_back(fmt::format("{} {}", key, conditions.at(key)));
  return join(parts, ", ");
}

std::string Case::nameOnItsHost() const {
  for (const std::string_view prefix : {kRemotePrefix, kReversePrefix})
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  return name;
}

void Case::record(const Report& report) {
  if (!result.empty() && result != "pass") return;
  if (expected != "xfail" || !report.passed()) {
    Verdict verdict = report.verdict();
    verdict.name = name;
    static_cast<Verdict&>(*this) = std::move(verdict);
  }
  command = report["command"];
  elapsed += report.number("elapsed_ns");
  for (const auto& [key, moved] : report.counters()) counters[key] += moved;
  const bool measured = report.passed() || report["symptom"] == kMissedFloor;
  if (!measured) figures.clear();
  if (!measured || series.empty()) return;
  conditions = conditionsOf(report);
  headline = headlineOf(report);
  histogram = report.histogram();
  for (const char* key : kFigures)
    if (report.has(key)) figures[key].push_back(report.number(key));
}

std::vector<std::span<const Case>> Results::groups() const {
  std::vector<std::span<const Case>> groups;
  for (auto first = cases.begin(); first != cases.end();) {
    const auto end = std::find_if(first, cases.end(),
                                  [&](const Case& one) { return one.fullGroup() != first->fullGroup(); });
    groups.emplace_back(std::exchange(first, end), end);
  }
  return groups;
}

void Results::conclude() {
  const Tally counts = tally();
  if (counts["fail"] != 0)
    result = "fail";
  else if (result == "stopped" || counts["stopped"] != 0)
    result = "stopped";
  else
    result = std::ranges::any_of(cases,
                                 [](const Case& one) { return one.result == "pass" && !one.command.empty(); })
                 ? "pass"
                 : "skip";
}

Results beginResults(std::string kind, Testbed& testbed, const std::string& options, bool user) {
  const Config config = parseOptions(options);
  const bool named = config.given(Setting::device) && config.role != Role::client && isWildcard(config.addr);
  const std::string address = addressText(config.addr);
  const bool local = named ? !testbed.isRemote() : !interfaceOf(address).empty();
  Results results{.kind = std::move(kind), .time = utcNow(), .user = user, .remote = testbed.isRemote()};
  results.server.facts["addr"] = address;
  try {
    if (testbed.isRemote() || local)
      results.server = testbed.serving().describe(named ? config.device.data() : address);
  } catch (const Trouble& trouble) {
    results.server.facts["trouble"] = trouble.what();
  }
  const std::string client = clientsPlace(config, results.server["addr"], local);
  results.client = local && !results.remote && client == results.server["addr"]
                       ? results.server
                       : testbed.local().describe(client);
  const auto portOf = [](const Machine& machine) { return std::pair(machine["device"], machine["port"]); };
  results.twoPorts = local && !results.remote && !results.client["device"].empty() &&
                     portOf(results.client) != portOf(results.server);
  return results;
}

std::string seriesOf(const std::string& command, const std::string& axis) {
  Config config = parseOptions(command);
  config.give(Setting::test);
  config.give(workloadOf(config).keyword.setting());
  using enum Setting;
  for (const Setting setting : {role, addr, device, port, srcAddr, count, duration, warmup, verbose, debug,
                                samples, timeout, wait, seed, dryRun, findOption(axis)->setting()})
    config.forget(setting);
  const Option& swept = *findOption(axis);
  return commaJoined({swept.choosesTest() ? swept.name : "", givenText(config)});
}

Case caseOf(const Report& report) {
  Case one{{"size=" + sizeText(report.number("size"))}, "run"};
  if (report.has("test")) {
    one.group = one.series = seriesOf(report["command"], "size");
    one.axis = "size";
    one.at = report.number("size");
  }
  one.record(report);
  return one;
}

void recordRun(Results& results, const Report& report) {
  results.result = report["result"];
  if (results.cases.empty())
    results.cases = {caseOf(report)};
  else
    results.cases[0].record(report);
  // Every run has them in the same order.
  size_t index = 0;
  for (const Verdict& verdict : report.cases()) {
    if (++index == results.cases.size()) results.cases.push_back({verdict, report["test"]});
    if (gravity(verdict) > gravity(results.cases[index])) results.cases[index] = {verdict, report["test"]};
  }
}

}  // namespace krping::tool
