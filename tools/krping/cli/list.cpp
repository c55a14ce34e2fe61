// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// --list: the names that --only, --skip and a row of expectations take.
#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/results/results.hpp"
#include "tools/krping/suites/itinerary.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

int print(const Strings& names, const Invocation& invocation) {
  say(invocation.format == "json" ? toJson(names) : join(names, "\n") + '\n');
  return kExitPass;
}

}  // namespace

int listCases(const Invocation& invocation) {
  const Config config = parseOptions(invocation.options);
  const NameLister forEachCase = workloadOf(config).forEachCase;
  if (const Status known = checkGlobs(config.selection(), forEachCase, "those of --list"); !known)
    throw UsageError("{}", reasonOf(known.error()));
  Strings names;
  forEachCase([&](std::string_view name) {
    if (config.selection().chooses(name)) names.emplace_back(name);
  });
  if (names.empty()) throw UsageError("--skip leaves nothing to run");
  return print(names, invocation);
}

int listLadder(const Invocation& invocation) {
  const Itinerary itinerary(invocation.only, invocation.skip);
  Strings names;
  for (const Rung& rung : itinerary.narrow(ladder(invocation.ladder))) {
    names.push_back(rung.name);
    for (const Step& step : rung.steps) names.push_back(rung.idOf(step));
    if (const NameLister forEachCase = casesOf(rung.name))
      forEachCase([&](std::string_view name) {
        if (itinerary.choosesCase(rung, name)) names.push_back(fmt::format("{}/{}", rung.name, name));
      });
  }
  return print(names, invocation);
}

}  // namespace krping::tool
