// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping options`, which is also Documentation/options.md.
#include "tools/krping/cli/reference.hpp"

#include <bit>

#include "krping/command/rules.hpp"
#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr const char* kIntroduction = R"(# Options

One language serves `/proc/krping`, configfs and the `krping` program, whose flags are these names: `mem_mode=mr` is
`--mem-mode mr`. `krping options` prints this page from `krping/command/option_table.cpp` and the workloads' descriptors.

- Commas separate options, in any order. White space around names, values and commas is ignored.
- Letter case does not matter, and `-` is the same as `_`. A repeated option's last value wins.
- Numbers are decimal, without a leading zero, or `0x` hex. Sizes take `k`, `m`, `KiB` and `MiB`, all powers of two.
  Times take `us`, `ms`, `s`, `m` and `h`, and are seconds otherwise. A flag may take `=0` or `=1`.
- An option that has no effect on the test or the role is accepted, and listed in the report as `ignored=`.
- The client picks the test. The last column says which value its server then uses.

| Option | Meaning | Values | Default | Has effect on | The server uses |
|---|---|---|---|---|---|
)";

constexpr const char* kByTest = "see below";
constexpr const char* kTestsIntroduction = R"(
## Defaults that depend on the test

With `duration`, `count` defaults to 0; with either of the two, so does `delay`. `transport=dc` has two `qps`.
A server without `size` accepts any. In user space, `mem_mode` is `mr` for all.

| Test | `count` | `delay` | `size` | `txdepth` | `qps` | `mem_mode` |
|---|---|---|---|---|---|---|
)";

std::string valueText(const Option& option, u64 value) {
  if (option.kind == Kind::keyword) return option.keywords->words[value].name;
  if (option.kind == Kind::node && value >= kMostNodes) return value == kAnyNode ? "any" : "device";
  if (option.kind == Kind::bytes) return sizeText(value);
  if (option.kind != Kind::time)
    return value >= ~u64{0} >> 1 ? fmt::format("2^{}-1", std::bit_width(value)) : std::to_string(value);
  if (value >= 3600 * kSecond) return fmt::format("{}h", value / (3600 * kSecond));
  return value % kSecond == 0 ? fmt::format("{}s", value / kSecond)
                              : fmt::format("{}ms", value / kMillisecond);
}

bool takesValue(const Option& option) { return option.kind != Kind::flag && option.kind != Kind::choice; }

std::string valuesOf(const Option& option) {
  if (!takesValue(option) || !option.holdsNumber()) return {};
  if (option.kind != Kind::keyword)
    return fmt::format("{} to {}", valueText(option, option.least), valueText(option, option.most));
  Strings words;
  for (const auto& [name, synonym] : std::span(option.keywords->words).first(option.keywords->count))
    words.push_back(*synonym != '\0' ? fmt::format("`{}` (`{}`)", name, synonym) : fmt::format("`{}`", name));
  return join(words, ", ");
}

std::string defaultText(const Option& option) {
  using enum Setting;
  if (!takesValue(option) || !option.holdsNumber()) return {};
  switch (option.setting()) {
    case count:
    case delay:
    case size:
    case txdepth:
    case qps:
    case memMode: return kByTest;
    case postList:
    case cqMod:
    case inlineBytes: return "from the device";
    case op: return "the test's own";
    case seed: return "random";
    default: break;
  }
  const u64 value = defaultOf(option, Config{});
  return option.inRange(value) ? valueText(option, value) : "";
}

std::string variantName(const Workload& workload, const Workload& variant) {
  return fmt::format("{}={}", workload.name(), &variant - workload.variants.data() + 1);
}

// A workload goes by its variants only where they differ.
Strings workloadsThat(bool use, Setting setting) {
  Strings names;
  for (const Workload* workload : workloads()) {
    Strings some;
    for (const Workload& variant : workload->variants)
      if (variant.uses(setting) == use) some.push_back(variantName(*workload, variant));
    if (some.size() < workload->variants.size())
      names.insert(names.end(), some.begin(), some.end());
    else if (workload->uses(setting) == use)
      names.emplace_back(workload->name());
  }
  return names;
}

std::string effectOf(const Option& option) {
  const Strings with = workloadsThat(true, option.setting());
  const Strings without = workloadsThat(false, option.setting());
  Strings parts;
  if (!without.empty() && !option.choosesTest())
    parts.push_back(with.size() <= without.size() ? join(with, ", ") : "all but " + join(without, ", "));
  if (!option.roles.has(Role::server)) parts.emplace_back("not a server");
  if (!option.roles.has(Role::client)) parts.emplace_back("a server");
  return join(parts, "; ");
}

std::string defaultsRow(const std::string& name, const Workload& workload) {
  using enum Setting;
  if (workload.headline == Headline::cases) return {};
  const auto cell = [&](Setting setting, u64 value) {
    return workload.uses(setting) ? valueText(optionFor(setting), value) : "";
  };
  const Defaults& defaults = workload.defaults;
  return fmt::format("| `{}` | {} | {} | {} | {} | {} | {} |\n", name,
                     defaults.count == 0 ? "until stopped" : std::to_string(defaults.count),
                     cell(delay, defaults.endlessDelay), cell(size, defaults.size),
                     cell(txdepth, defaults.txdepth), cell(qps, defaults.qps),
                     workload.solo ? "" : cell(memMode, static_cast<u64>(defaults.memMode)));
}

const char* sharingOf(const Option& option) {
  const bool solo = option.choosesTest() ? findWorkload(option.choice)->solo : !usedInPairs(option.setting());
  const bool clientsAlone = option.sharing == Sharing::own && !option.roles.has(Role::server);
  if (option.setting() == Setting::role || solo || clientsAlone) return "";
  switch (option.choosesTest() ? Sharing::dictated : optionFor(option.setting()).sharing) {
    case Sharing::client: return "the client's";
    case Sharing::dictated: return "the client's; refuses if given another";
    case Sharing::bounded: return "the client's, up to its own";
    case Sharing::either: return "on at both ends if either asks";
    case Sharing::offered: return "its own if given, else the client's";
    default: return "its own";
  }
}

}  // namespace

std::string placeholderOf(const Option& option) {
  switch (option.kind) {
    case Kind::flag:
    case Kind::choice: return "";
    case Kind::keyword: return option.keywords->listed.data();
    case Kind::bytes: return "BYTES";
    case Kind::time: return "TIME";
    case Kind::address: return "ADDR";
    case Kind::text:
    case Kind::cpus: return "LIST";
    case Kind::node: return "NODE";
    case Kind::name: return "NAME";
    default: return "N";
  }
}

std::string notesOn(const Option& option) {
  const std::string byDefault = defaultText(option);
  Strings notes{option.kind == Kind::keyword ? "" : valuesOf(option),
                byDefault.empty() || byDefault == kByTest ? "" : "default " + byDefault, effectOf(option)};
  std::erase(notes, "");
  return join(notes, "; ");
}

int printOptions(const Invocation&) {
  std::string page = kIntroduction;
  for (const Option& option : options())
    page += fmt::format("| `{}{}`{} | {} | {} | {} | {} | {} |\n", option.name,
                        option.kind == Kind::numberedTest ? "[=N]"
                        : takesValue(option)              ? "="
                                                          : "",
                        *option.alias != '\0' ? fmt::format(" (`{}`)", option.alias) : "", option.help,
                        valuesOf(option), defaultText(option), effectOf(option), sharingOf(option));
  page += kTestsIntroduction;
  for (const Workload* workload : workloads()) {
    if (workload->variants.empty()) page += defaultsRow(workload->name(), *workload);
    for (const Workload& variant : workload->variants)
      page += defaultsRow(variantName(*workload, variant), variant);
  }
  say(page);
  return kExitPass;
}

}  // namespace krping::tool
