// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What --only and --skip leave of the ladder.
//
// A glob may name a rung, or a step or a case with or without its rung: fr, fr/fr=2, fr=2, conform/keys,
// keys.
#pragma once

#include "krping/run/workload.hpp"
#include "tools/krping/suites/ladder.hpp"
#include "tools/krping/util/common.hpp"

namespace krping::tool {

// Null but for conform and stress, whose one step has cases and runs on each host by itself.
NameLister casesOf(std::string_view rung);

// Globs as a flag takes them, with commas or +. The name of a step may have a comma of its own.
Strings splitGlobs(const std::string& typed, const std::vector<Rung>& rungs);

class Itinerary {
 public:
  Itinerary(Strings only, Strings skip) : only_(std::move(only)), skip_(std::move(skip)) {}

  // Throws a UsageError for a glob that matches nothing, or if nothing is left.
  void check(const std::vector<Rung>& rungs) const;
  // Without the steps that are left out, and without the rungs that have none left.
  std::vector<Rung> narrow(const std::vector<Rung>& rungs) const;

  bool choosesStep(const Rung& rung, const Step& step) const;
  bool choosesCase(const Rung& rung, std::string_view name) const;
  // With no glob that could have stood for another.
  bool names(const Rung& rung, const Step& step) const;
  // only= and skip=, for a rung that has cases.
  std::string optionsFor(const Rung& rung) const;

 private:
  Strings only_;
  Strings skip_;
};

}  // namespace krping::tool
