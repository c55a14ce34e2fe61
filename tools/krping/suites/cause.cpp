// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/suites/cause.hpp"

#include <algorithm>

#include "tools/krping/results/symptom.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr size_t kCausesListed = 10;
constexpr size_t kNamesListed = 6;

std::string familyOf(const Case& one) { return one.name.substr(0, one.name.find_first_of(".,=")); }

bool repeatsACase(const Case& run, std::span<const Case> cases) {
  return !run.command.empty() && std::ranges::any_of(cases, [&](const Case& one) {
    return one.result == "fail" && one.isConformanceCase() &&
           run.reason.starts_with(one.nameOnItsHost() + ": ");
  });
}

}  // namespace

std::string Cause::likeIt() const {
  if (others.empty()) return {};
  Strings names;
  for (const Case* one : others) names.push_back(one->name);
  if (others.size() <= kNamesListed)
    return fmt::format("{} more like it: {}", others.size(), join(names, " "));

  std::map<std::string, size_t> families;
  for (const Case* one : others) ++families[familyOf(*one)];
  names.clear();
  for (const auto& [family, count] : families) names.push_back(fmt::format("{} of {}", count, family));
  return fmt::format("{} more like it: {}", others.size(), join(names, ", "));
}

std::vector<Cause> causesOf(std::span<const Case> cases) {
  std::vector<Cause> causes;
  std::map<std::string, size_t> places;
  for (const Case& one : cases) {
    if (one.result != "fail" || repeatsACase(one, cases)) continue;
    const auto [place, isNew] = places.emplace(likenessOf(one), causes.size());
    isNew ? causes.push_back({&one}) : causes[place->second].others.push_back(&one);
  }
  return causes;
}

std::string causesText(std::span<const Case> cases, std::string_view indent) {
  const std::vector<Cause> causes = causesOf(cases);
  std::string text;
  for (const Cause& cause : std::span(causes).first(std::min(causes.size(), kCausesListed))) {
    text += fmt::format("{}{}: {}\n", indent, cause.first->name, cause.first->seen());
    if (!cause.others.empty()) text += fmt::format("{}  and {}\n", indent, cause.likeIt());
  }
  if (causes.size() > kCausesListed)
    text += fmt::format("{}and {} more causes, which --save keeps\n", indent, causes.size() - kCausesListed);
  return text;
}

}  // namespace krping::tool
