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
`--mem-mode mr`. `krping options` prints this page from the table in `krping/command/option_table.cpp`.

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

With `duration`, `count` defaults to 0. `fr=1`, `fr=2` and `fr=4` run once. `rtt` that runs until stopped has a `delay` of
1 s. `transport=dc` has two `qps`. A server without `size` accepts any. In the module, `mem_mode` is `reg` for `ping` and
`io`; everywhere else it is `mr`.

| Test | `count` | `size` | `txdepth` | `qps` |
|---|---|---|---|---|
)";

std::string valueText(const Option& option, u64 value) {
  if (option.kind == Kind::keyword) return option.keywords->words[value].name;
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
  if (!takesValue(option) || !option.holdsNumber() || option.setting() == cpu) return {};
  switch (option.setting()) {
    case count:
    case size:
    case txdepth:
    case qps:
    case memMode: return kByTest;
    case postList:
    case cqMod:
    case inlineBytes: return "from the device";
    case seed: return "random";
    default: break;
  }
  const u64 value = defaultOf(option, Config{});
  return option.inRange(value) ? valueText(option, value) : "";
}

std::string effectOf(const Option& option) {
  Strings with, without;
  for (const Option& test : options())
    if (test.choosesTest())
      (contains(option.tests, static_cast<Test>(test.choice)) ? with : without).push_back(test.name);
  Strings parts;
  if (!without.empty() && !option.choosesTest())
    parts.push_back(with.size() <= without.size() ? join(with, ", ") : "all but " + join(without, ", "));
  if (!contains(option.roles, Role::server)) parts.emplace_back("not a server");
  if (!contains(option.roles, Role::client)) parts.emplace_back("a server");
  return join(parts, "; ");
}

const char* sharingOf(const Option& option) {
  const bool solo = option.choosesTest() ? contains(kSoloTests, static_cast<Test>(option.choice))
                                         : (option.tests & ~kSoloTests) == 0;
  const bool clientsAlone = option.sharing == Sharing::own && !contains(option.roles, Role::server);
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
    case Kind::text: return "LIST";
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
  for (const Option& option : options()) {
    const Config config{.role = Role::client, .test = static_cast<Test>(option.choice)};
    if (!option.choosesTest() || !affectsTest(optionFor(Setting::count), config)) continue;
    page += fmt::format("| `{}` |", option.name);
    for (const Setting setting : {Setting::count, Setting::size, Setting::txdepth, Setting::qps}) {
      const Option& amount = optionFor(setting);
      const u64 value = defaultOf(amount, config);
      page += fmt::format(" {} |", !affectsTest(amount, config) ? ""
                                   : value == 0                 ? "until stopped"
                                                                : valueText(amount, value));
    }
    page += '\n';
  }
  say(page);
  return kExitPass;
}

}  // namespace krping::tool
