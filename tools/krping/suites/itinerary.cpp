// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/itinerary.hpp"

#include <algorithm>

#include "krping/command/value.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr std::string_view kEveryCase = "*";

bool anyCase(const Rung& rung, FunctionRef<bool(std::string_view name)> fits) {
  bool found = false;
  casesOf(rung.name)([&](std::string_view name) { found = found || fits(name); });
  return found;
}

// What a glob means among the cases of a rung, as the engine takes it. Empty if it is for another rung.
std::string_view amongCases(std::string_view glob, const Rung& rung) {
  const size_t slash = glob.find('/');
  const bool hasRung = matchesGlob(glob.substr(0, slash), rung.name);
  if (slash == std::string_view::npos && hasRung) return kEveryCase;
  if (slash != std::string_view::npos && !hasRung) return {};
  const std::string_view rest = glob.substr(slash + 1);
  return sameWord(rest, rung.steps[0].name) ? kEveryCase : rest;
}

// It may stop short at a comma too: "wlat" is "wlat,*".
bool matchesStep(const std::string& glob, const Rung& rung, const Step& step) {
  if (casesOf(rung.name) != nullptr)
    return anyCase(rung, [&](std::string_view name) { return matchesGlob(amongCases(glob, rung), name); });
  const auto matches = [&](const std::string& name) {
    return matchesGlob(glob, name) || matchesGlob(glob + ",*", name);
  };
  return matches(rung.idOf(step)) || matches(step.name);
}

bool matchesRung(const std::string& glob, const Rung& rung) {
  return matchesGlob(glob, rung.name) ||
         std::ranges::any_of(rung.steps, [&](const Step& step) { return matchesStep(glob, rung, step); });
}

bool matchesSomething(const std::string& glob, const std::vector<Rung>& rungs) {
  return std::ranges::any_of(rungs, [&](const Rung& rung) { return matchesRung(glob, rung); });
}

}  // namespace

NameLister casesOf(std::string_view rung) {
  const Workload* workload = findWorkload(rung);
  return workload != nullptr ? workload->forEachCase : nullptr;
}

Strings splitGlobs(const std::string& typed, const std::vector<Rung>& rungs) {
  Strings globs;
  for (const std::string& item : split(typed, '+')) {
    const size_t first = globs.size();
    for (const std::string& padded : split(item, ',')) {
      const std::string piece(trimmed(padded));
      if (globs.size() > first && matchesSomething(globs.back() + ',' + piece, rungs))
        globs.back() += ',' + piece;
      else if (!piece.empty())
        globs.push_back(piece);
    }
  }
  return globs;
}

void Itinerary::check(const std::vector<Rung>& rungs) const {
  for (const auto& [flag, globs] : {std::pair{"--only", &only_}, {"--skip", &skip_}})
    for (const std::string& glob : *globs)
      if (!matchesSomething(glob, rungs))
        throw UsageError("{} {} matches no rung, step or case; --list names them", flag, printable(glob));
  const std::vector<Rung> left = narrow(rungs);
  if (!skip_.empty() && std::ranges::all_of(left, [](const Rung& rung) { return rung.steps.empty(); }))
    throw UsageError("--skip leaves nothing to run");
  for (const Rung& rung : left)
    if (casesOf(rung.name) != nullptr) optionsFor(rung);  // which may be too long for a command
}

// The device is looked at whatever --only says, since that gives the best reason why nothing works.
std::vector<Rung> Itinerary::narrow(const std::vector<Rung>& rungs) const {
  std::vector<Rung> left;
  for (const Rung& rung : rungs) {
    Rung narrowed = rung;
    std::erase_if(narrowed.steps, [&](const Step& step) { return !choosesStep(rung, step); });
    if (rung.steps.empty() ? !matchesAny(join(skip_, "+"), rung.name) : !narrowed.steps.empty())
      left.push_back(std::move(narrowed));
  }
  return left;
}

bool Itinerary::choosesStep(const Rung& rung, const Step& step) const {
  if (casesOf(rung.name) != nullptr)
    return anyCase(rung, [&](std::string_view name) { return choosesCase(rung, name); });
  const auto matches = [&](const std::string& glob) { return matchesStep(glob, rung, step); };
  return (only_.empty() || std::ranges::any_of(only_, matches)) && std::ranges::none_of(skip_, matches);
}

bool Itinerary::choosesCase(const Rung& rung, std::string_view name) const {
  const auto matches = [&](const std::string& glob) { return matchesGlob(amongCases(glob, rung), name); };
  return (only_.empty() || std::ranges::any_of(only_, matches)) && std::ranges::none_of(skip_, matches);
}

bool Itinerary::names(const Rung& rung, const Step& step) const {
  return std::ranges::any_of(only_, [&](const std::string& glob) {
    return sameWord(glob, rung.idOf(step)) || sameWord(glob, step.name);
  });
}

// The engine would refuse a glob that is for another rung.
std::string Itinerary::optionsFor(const Rung& rung) const {
  const auto optionOf = [&](Setting setting, const Strings& globs) {
    Strings kept;
    for (const std::string& glob : globs)
      if (matchesRung(glob, rung)) kept.emplace_back(amongCases(glob, rung));
    const std::string list = join(kept, "+");
    return list.empty() || list == kEveryCase ? "" : optionText(optionFor(setting), list);
  };
  return commaJoined({optionOf(Setting::only, only_), optionOf(Setting::skip, skip_)});
}

}  // namespace krping::tool
