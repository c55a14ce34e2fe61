// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/cli/watcher.hpp"

#include <algorithm>

#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr Duration kBarPeriod = 400ms;

std::string whereOf(const Report& report) {
  return fmt::format("{} port {}", report["addr"], report["port"]);
}

}  // namespace

Duration Watcher::period() const {
  const Duration usual = shown_.pings || shown_.listening ? 50ms : kBarPeriod;
  return shown_.interval != 0s ? std::min(usual, shown_.interval / 4) : usual;
}

void Watcher::look(const Report& live) {
  showPortDown(live);
  if (live["state"] == "listening" && std::exchange(shown_.listening, false))
    say(fmt::format("Listening on {}\n", whereOf(live)));
  if (live["state"] != "running") return;
  const Mark now = markOf(live);
  showPings(live);
  showPeriod(now);
  if (!shown_.pings) showBar(live, now);
}

void Watcher::showPortDown(const Report& report) {
  const std::string port = report["port_down"];
  if (!port.empty() && !report["reason"].contains(port) && !std::exchange(warnedOfPort_, true)) warn(port);
}

void Watcher::showPings(const Report& report) {
  const u64 done = report.number("lat_recent_seq");
  if (!shown_.pings || done <= pingsShown_) return;
  const std::vector<u64> recent = report.recent();
  const u64 known = std::min<u64>(recent.size(), done - pingsShown_);
  std::string lines;
  if (pingsShown_ == 0)
    lines = fmt::format("KRPING {} via {}: {} bytes of data\n", whereOf(report), report["device"],
                        report["size"]);
  if (pingsShown_ + known < done)
    lines += fmt::format("({} more, too fast to show)\n", done - known - pingsShown_);
  for (u64 back = known; back > 0; --back)
    lines += fmt::format("{} bytes from {}: seq={} time={}\n", report["size"], report["addr"],
                         done - back + 1, timeText(static_cast<double>(recent[recent.size() - back])));
  pingsShown_ = done;
  say(lines);
}

Watcher::Mark Watcher::markOf(const Report& report) {
  // The same bytes that the report's own rate counts.
  const Duration elapsed(report.number("elapsed_ns"));
  return {elapsed, report.real("iterations"), report.real("bytes_per_sec") * seconds(elapsed)};
}

std::string Watcher::ratesBetween(const Mark& from, const Mark& to) {
  const double span = seconds(to.elapsed - from.elapsed);
  const double iterations = std::max(to.iterations - from.iterations, 0.0);
  const std::string rate = rateText(iterations / span);
  return to.bytes == 0
             ? rate
             : fmt::format("{}  {}", rate,
                           bandwidthText(iterations * to.bytes / std::max(to.iterations, 1.0) / span));
}

void Watcher::showPeriod(const Mark& now) {
  if (shown_.interval == 0s || now.elapsed / shown_.interval <= periodStart_.elapsed / shown_.interval)
    return;
  const std::string line = fmt::format(
      "{:7.2f}-{:.2f} s  {:.0f} iterations  {}", seconds(periodStart_.elapsed), seconds(now.elapsed),
      now.iterations - periodStart_.iterations, ratesBetween(periodStart_, now));
  shown_.linesToErrors ? warn(line) : say(line + '\n');
  periodStart_ = now;
}

void Watcher::showBar(const Report& live, const Mark& now) {
  if (now.elapsed - barStart_.elapsed < kBarPeriod) return;
  std::optional<double> fraction;
  if (live.number("count") != 0) fraction = now.iterations / live.real("count");
  if (duration_ != 0s) fraction = std::max(fraction.value_or(0), seconds(now.elapsed) / seconds(duration_));
  showProgress(fraction, fmt::format("{}  {:.0f} s  {}", live["test"], seconds(now.elapsed),
                                     ratesBetween(barStart_, now)));
  barStart_ = now;
}

}  // namespace krping::tool
