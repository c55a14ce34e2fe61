// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a person sees of one run: a line for each ping or period, a progress bar, and a summary.
#pragma once

#include "tools/krping/hosts/testbed.hpp"

namespace krping::tool {

class Watcher : Pinned {
 public:
  struct Shown {
    bool pings = false;
    bool listening = false;
    Duration interval{};         // zero: no lines for periods
    bool linesToErrors = false;  // because standard output is a machine's
  };

  Watcher(const Shown& shown, Duration duration) : shown_(shown), duration_(duration) {}

  Duration period() const;
  void look(const Report& live);
  void showPortDown(const Report& report);
  void showPings(const Report& report);

 private:
  // How far the run had come at one moment.
  struct Mark {
    Duration elapsed{};
    double iterations = 0;
    double bytes = 0;
  };

  static Mark markOf(const Report& report);
  static std::string ratesBetween(const Mark& from, const Mark& to);
  void showPeriod(const Mark& now);
  void showBar(const Report& live, const Mark& now);

  Shown shown_;
  Duration duration_;
  u64 pingsShown_ = 0;
  bool warnedOfPort_ = false;
  Mark periodStart_;
  Mark barStart_;
};

std::string summaryOf(const Report& report, bool withHistogram);

}  // namespace krping::tool
