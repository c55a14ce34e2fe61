// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The flags of `krping check`, and of `krping recover`, which is a check of one rung.
#include "krping/command/command.hpp"
#include "krping/command/value.hpp"
#include "tools/krping/flags/builder.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/suites/itinerary.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

struct CheckWords {
  std::optional<std::string> only;
  std::optional<std::string> skip;
  bool disruptive = false;
};

void addDisturbing(Builder& line, CLI::App& app) {
  app.add_option("--run", line.invocation.ownCommand,
                 "A shell command that disturbs the device, and puts it back")
      ->type_name("COMMAND");
  app.add_flag("--force", line.invocation.force,
               "Disturb even an interface that carries the default route or this SSH session");
}

Strings disturbancesOf(const Builder& line, const Config& config, Strings usual) {
  const bool own = !line.invocation.ownCommand.empty();
  if (usual.empty() &&
      (own || config.given(Setting::with) || config.given(Setting::wait) || line.invocation.force))
    throw UsageError("--with, --run, --wait and --force need --disruptive");
  if (!config.given(Setting::with) && !own) return usual;

  Strings named;
  for (const std::string& word : split(config.with.data(), '+')) {
    const auto known =
        std::ranges::find_if(kDisturbances, [&](const char* name) { return sameWord(word, name); });
    if (known == kDisturbances.end() || (sameWord(word, "run") && !own))
      throw UsageError(
          "--with takes qp_error, disconnect, invalidate, link, address, mtu, device, rebind, reset "
          "and outside, not '{}'",
          printable(word));
    named.emplace_back(*known);
  }
  if (own) named.emplace_back("run");
  return named.empty() ? usual : named;
}

// The ladder passes these on to the steps that can take them, and the other options go to every pair.
void takeLadder(Builder& line, const CheckWords& words, const Strings& usualDisturbances) {
  using enum Setting;
  const Config config = line.given();
  LadderChoice& choice = line.invocation.ladder;
  choice = {.user = line.invocation.user,
            .poll = config.cq == CqMode::direct,
            .thorough = choice.thorough,
            .lossy = config.lossy,
            .with = disturbancesOf(line, config, usualDisturbances)};
  if (config.wait != 0) line.invocation.patience = Duration(config.wait);
  if (config.given(seed)) choice.seed = config.seed;
  if (config.given(memMode)) choice.memMode = nameOf(config.memMode);
  if (config.memMode != MemMode::mr && (config.memMode == MemMode::mw) != choice.user)
    throw UsageError("--mem-mode {} needs {}", choice.memMode,
                     choice.user ? "the module, not --user" : "--user");
  line.items = {givenText(config, {addr, device, port, srcAddr, tos, timeout})};

  const std::vector<Rung> rungs = ladder(choice);
  const auto globsOf = [&](const char* flag, const std::optional<std::string>& typed) {
    const Strings globs = splitGlobs(typed.value_or(""), rungs);
    if (typed && globs.empty()) throw UsageError("{} takes at least one glob", flag);
    return globs;
  };
  line.invocation.only = globsOf("--only", words.only);
  line.invocation.skip = globsOf("--skip", words.skip);
  Itinerary(line.invocation.only, line.invocation.skip).check(rungs);
}

void takeDevices(Builder& line, const CheckWords& words) {
  const bool remote = !line.invocation.remote.host.empty();
  if (remote || !splitPort(std::string(trimmed(line.place.host))).host.empty() ||
      line.given().given(Setting::device))
    return line.settlePlace(remote ? Place::kRemoteCheck : Place::kBothEnds);
  if (words.disruptive || line.place.source)
    throw UsageError("{} needs a device, by its name or an address",
                     words.disruptive ? "--disruptive" : "--src-addr");
  line.settlePlace(Place::kEveryDevice);
}

}  // namespace

void addCheck(Builder& line) {
  const auto words = std::make_shared<CheckWords>();
  CLI::App& app =
      line.add("check", "Test a device from its port's state to its bandwidth, starting both ends", check,
               [&line, words] {
                 line.lists ? void(line.invocation.subcommand = listLadder) : takeDevices(line, *words);
                 takeLadder(line, *words,
                            words->disruptive
                                ? Strings{"qp_error", "disconnect", "invalidate", "address", "mtu", "link"}
                                : Strings());
               });
  app.add_option("ADDR", line.place.host,
                 "The device, here or on the --remote host: its name, its interface or an address; every "
                 "active one if left out")
      ->type_name("");
  line.addRunning(app, "Runs of each measurement, which give its noise (5)");
  line.addFormat(app, {"text", "ktap", "junit", "json"});
  line.addCaseFlags(app);
  line.addUnits(app);
  app.add_flag("--strict", line.invocation.strict,
               "Fail a step or a case that passes though it is expected to fail");
  app.add_flag("--thorough", line.invocation.ladder.thorough,
               "Take up to ten minutes: conform's thorough cases, and a longer stress");
  line.addList(app, "--only", "Run only the rungs, steps and cases that match one of these globs",
               [words](const std::string& typed) { words->only = typed; });
  line.addList(app, "--skip", "Leave out the rungs, steps and cases that match one of these globs",
               [words](const std::string& typed) { words->skip = typed; });
  app.add_flag("--disruptive", words->disruptive,
               "End with recover, which takes away the address, changes the MTU and takes the link down");
  addDisturbing(line, app);
  for (const char* name :
       {"device", "port", "src_addr", "tos", "timeout", "poll", "mem_mode", "seed", "lossy", "with", "wait"})
    line.addOption(app, *findOption(name), flagsFor(*findOption(name)));
}

void addRecover(Builder& line, const Workload& test) {
  CLI::App& app = line.add(test.name(), test.keyword.help, check, [&line] {
    using enum Setting;
    line.settlePlace(Place::kBothEnds);
    const Config config = tool::validate(commaJoined({"recover", join(line.items, ",")}));
    const Config typed = line.given();
    if (config.dryRun) {
      line.items.emplace_back("recover");
      line.invocation.subcommand = runTest;
      return;
    }
    line.invocation.recovers = true;
    line.invocation.trialOptions =
        givenText(typed, {count, duration, size, txdepth, qps, cq, cpu, numa, ackTimeout, debug});
    line.items = {givenText(typed, {addr, device, port, srcAddr, tos, timeout, seed, with, wait})};
    takeLadder(line, {.only = "recover"}, {"qp_error", "disconnect", "invalidate"});
  });
  app.add_option("ADDR", line.place.host, "The device: its name, its interface or an address")->type_name("");
  line.addRunning(app, kRepeatHelp);
  line.addFormat(app, {"text", "ktap", "junit", "json"});
  line.addWriteExpect(app);
  addDisturbing(line, app);
  line.addOptions(
      app, [&](const Option& option) { return test.uses(option.setting()) && option.roles.has(Role::both); });
}

}  // namespace krping::tool
