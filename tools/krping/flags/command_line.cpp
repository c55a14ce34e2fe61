// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The only file that knows CLI11. The tests' subcommands come from their descriptors, and their flags from
// the option table.
#include <krping/engine.h>

#include <CLI/CLI.hpp>
#include <cmath>

#include "krping/command/command.hpp"
#include "krping/command/rules.hpp"
#include "krping/command/value.hpp"
#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/cli/reference.hpp"
#include "tools/krping/cli/usage.hpp"
#include "tools/krping/hosts/address.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/suites/axis.hpp"
#include "tools/krping/suites/expected.hpp"
#include "tools/krping/suites/itinerary.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using Subcommand = int (*)(const Invocation&);

constexpr const char* kHidden = "";
constexpr const char* kRepeatHelp = "Run it this often, for samples that compare can judge";

// What an option's letter is in a subcommand, as in ping, and on rping's command line.
constexpr std::pair<Setting, const char*> kLetters[] = {{Setting::count, "-c"},   {Setting::size, "-s"},
                                                        {Setting::port, "-p"},    {Setting::delay, "-i"},
                                                        {Setting::srcAddr, "-I"}, {Setting::verbose, "-v"}};
constexpr std::pair<const char*, const char*> kRpingLetters[] = {
    {"server", "-s"},  {"client", "-c"},   {"addr", "-a"},     {"port", "-p"},
    {"count", "-C"},   {"size", "-S"},     {"src_addr", "-I"}, {"persistent", "-P"},
    {"verbose", "-v"}, {"validate", "-V"}, {"debug", "-d"}};

std::string flagFor(std::string name) {
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

// A command has + between the items of a list.
std::string listText(const std::string& typed) {
  Strings items;
  for (const std::string& item : split(typed, ',')) items.emplace_back(trimmed(item));
  std::erase(items, "");
  return join(items, "+");
}

int runAgent(const Invocation& invocation) {
  catchInterrupts();
  return serveAsAgent(*localHost(invocation.user));
}

Usage usageOf(const CLI::App& app) {
  Usage usage{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group() == kHidden || option == app.get_help_ptr()) continue;
    Strings names;
    for (const std::string& letter : option->get_snames()) names.push_back("-" + letter);
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    if (option->get_positional()) names.push_back(option->get_name());
    usage.arguments.push_back({names, option->get_expected_min() != 0 ? option->get_type_name() : "",
                               option->get_description(), option->get_required()});
  }
  for (const CLI::App* subcommand : app.get_subcommands({}))
    if (subcommand->get_group() != kHidden) usage.subcommands.push_back(usageOf(*subcommand));
  return usage;
}

// Shown as a keyword's values are.
void allowOnly(CLI::Option& option, const Strings& words) {
  option.type_name(join(words, "|"))->transform(CLI::IsMember(words, CLI::ignore_case).description(""));
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "krping " KRPING_VERSION);
    app_.footer(fmt::format("Examples:\n{}\nExit status: 0 pass, 1 fail, 2 bad usage, 4 skip.", kExamples));
    app_.require_subcommand(0, 1);
    app_.option_defaults()->take_last();
    addWhere(app_);
    addRping();
    addServer();
    for (const Workload* workload : workloads())
      workload->uses(Setting::with) ? addRecover(*workload) : addTest(*workload);
    addRun();
    addSweep();
    addCheck();
    addFileCommands();
    addJson(add("devices", "List the RDMA ports and their addresses", listDevices));
    addJson(add("status", "List the module's live runs, with their peers and rates", listRuns));
    add("options", "Print the reference of the command language", printOptions);
    addDocument("completion", "Print a script for bash's completion", bashCompletion);
    addDocument("man", "Print the man page", manPage);
    addWhere(*add("agent", "The other end of --remote", runAgent).group(kHidden));
  }

  std::optional<Invocation> parse(Strings arguments) {
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) throw UsageError("{}; see krping --help", printable(error.what()));
      app_.exit(error);
      return {};
    }
    if (invocation_.subcommand == nullptr && items_.empty())
      throw UsageError("nothing to do\n\n{}", app_.help());
    if (invocation_.subcommand != nullptr && usedRpingFlag())
      throw UsageError("a subcommand's flags go after its name");
    if (!std::isfinite(invocation_.threshold) || invocation_.threshold < 0)
      throw UsageError("--threshold takes a percentage from 0 up, not {}", invocation_.threshold);
    if (invocation_.subcommand == nullptr) invocation_.subcommand = runAsRping;
    invocation_.options = join(items_, ",");
    openFiles();
    return invocation_;
  }

 private:
  // --write-expect may name a file of --expect, whose rows it keeps.
  void openFiles() {
    invocation_.rows = readExpectations(invocation_.expectFiles);
    if (!save_.empty()) invocation_.save = std::make_shared<OutputFile>(save_, invocation_.expectFiles);
    if (!writeExpect_) return;
    if (writeExpect_->empty()) throw UsageError("--write-expect takes the name of a file");
    invocation_.writeExpect = std::make_shared<OutputFile>(*writeExpect_);
    if (invocation_.save && invocation_.save->isSameAs(*invocation_.writeExpect))
      throw UsageError("{}: --save and --write-expect need a file each", save_);
  }

  CLI::App& add(const std::string& name, const std::string& help, Subcommand subcommand,
                std::function<void()> then = {}) {
    return *app_.add_subcommand(name, help)->footer("")->callback([=, this] {
      invocation_.subcommand = subcommand;
      if (then) then();
    });
  }

  CLI::Option* addValue(CLI::App& app, const std::string& names, const std::string& placeholder,
                        const std::string& help, std::function<void(const std::string&)> take) {
    return app.add_option_function<std::string>(names, take, help)->type_name(placeholder);
  }

  // It may be given more than once.
  CLI::Option* addList(CLI::App& app, const std::string& names, const std::string& help,
                       std::function<void(const std::string&)> take) {
    return addValue(app, names, "LIST", help, std::move(take))->join('+');
  }

  CLI::Option* addOption(CLI::App& app, const Option& option, const std::string& names) {
    const auto take = [&](const std::string& value) {
      items_.push_back(optionText(option, option.kind == Kind::address ? resolve(value) : value));
    };
    if (option.kind == Kind::text)
      return addList(app, names, option.help, [take](const std::string& typed) { take(listText(typed)); });
    if (!placeholderOf(option).empty()) return addValue(app, names, placeholderOf(option), option.help, take);
    return app.add_flag_function(
        names, [take](std::int64_t times) { take(times > 0 ? "1" : "0"); }, option.help);
  }

  // Those that have no effect are accepted, as in a command, but not advertised.
  void addOptions(CLI::App& app, const std::function<bool(const Option&)>& advertised) {
    for (const Option& option : options()) {
      if (option.setting() == Setting::role || option.setting() == Setting::test) continue;
      std::string names = flagFor(option.name);
      if (*option.alias != '\0') names += "," + flagFor(option.alias);
      for (const auto& [setting, letter] : kLetters)
        if (setting == option.setting()) names += std::string(",") + letter;
      const bool shown = advertised(option) && option.setting() != Setting::addr;
      addOption(app, option, names)->group(shown ? "Options of the test" : kHidden);
    }
  }

  void addJson(CLI::App& app) {
    app.add_flag_callback("--json", [this] { invocation_.format = "json"; }, "Print JSON");
  }

  void addWhere(CLI::App& app) {
    app.add_flag_callback(
        "--user", [this] { invocation_.user = true; }, "Run on rdma-core, without the module or root");
    addJson(app);
  }

  void addExpect(CLI::App& app) {
    app.add_option("--expect", invocation_.expectFiles, "Rows of the driver's known faults; may be repeated")
        ->type_name("FILE")
        ->type_size(1)
        ->expected(1)
        ->allow_extra_args(false)
        ->take_all();
  }

  void addWriteExpect(CLI::App& app) {
    addValue(app, "--write-expect", "FILE",
             "Write the rows that would excuse this run, and those of --expect",
             [this](const std::string& path) { writeExpect_ = path; });
  }

  void addCaseFlags(CLI::App& app) {
    addWriteExpect(app);
    app.add_flag("--list", list_, "Print the names of what it would run, and run nothing");
  }

  void addRunning(CLI::App& app, const char* repeatHelp) {
    addWhere(app);
    addExpect(app);
    RemoteAccess& remote = invocation_.remote;
    app.add_option("--remote", remote.host, "Start the other end on this host, through SSH")
        ->type_name("[USER@]HOST");
    app.add_option("--ssh", remote.ssh, "The SSH client and its options")
        ->type_name("COMMAND")
        ->envname("KRPING_SSH");
    app.add_option("--remote-path", remote.program, "Where krping is on that host")->type_name("PATH");
    app.add_option("--save", save_, "Save the results, for compare and report")->type_name("FILE");
    addValue(app, "--repeat", "N", repeatHelp, [this](const std::string& typed) {
      Option repeat = optionFor(Setting::qps);
      repeat.name = "--repeat";
      invocation_.repeat = static_cast<unsigned>(parseValue(repeat, typed));
    });
  }

  void addInterval(CLI::App& app) {
    addValue(app, "--interval", "TIME", "Print a line for each period", [this](const std::string& typed) {
      Option interval = optionFor(Setting::timeout);
      interval.name = "--interval";
      invocation_.interval = Duration(parseValue(interval, typed));
    });
  }

  void addFormat(CLI::App& app, const Strings& formats) {
    allowOnly(*app.add_option("--format", invocation_.format, "How to print the results"), formats);
  }

  // With --remote alone, the address is that host's.
  void takeHost(bool required) {
    const std::string& remote = invocation_.remote.host;
    const bool given = parseOptions(join(items_, ",")).given(Setting::addr);
    const std::string host = !host_.empty() || given ? host_ : remote.substr(remote.find('@') + 1);
    if (!host.empty()) items_.insert(items_.begin(), optionText(optionFor(Setting::addr), resolve(host)));
    if (host.empty() && !given && required) throw UsageError("a host name or an address is required");
  }

  void addRping() {
    constexpr const char* kGroup = "As rping, without a subcommand";
    for (const auto& [name, letter] : kRpingLetters)
      addOption(app_, *findOption(name), letter)->group(kGroup);
    addValue(app_, "-D", "MS", "Milliseconds between pings", [this](const std::string& typed) {
      if (!toNumber(typed))
        throw UsageError("-D takes a whole number of milliseconds, not '{}'", printable(typed));
      items_.push_back(optionText(optionFor(Setting::delay), typed + "ms"));
    })->group(kGroup);
  }

  bool usedRpingFlag() const {
    return app_.count("-D") != 0 ||
           std::ranges::any_of(kRpingLetters, [&](const auto& row) { return app_.count(row.second) != 0; });
  }

  void addServer() {
    CLI::App& app = add("server", "Wait for a client, and serve the test that it picks", runTest, [this] {
      takeHost(false);
      items_.insert(items_.begin(), "server");
    });
    app.add_option("ADDR", host_, "Where to listen; everywhere if left out")->type_name("");
    addWhere(app);
    addExpect(app);
    addInterval(app);
    addOptions(app, [](const Option& option) {
      return !option.choosesTest() && hasEffect(option, {.role = Role::server});
    });
  }

  void addTest(const Workload& test) {
    const bool solo = test.solo;
    CLI::App& app = add(test.name(), test.keyword.help, runTest, [this, &test, solo] {
      list_ ? void(invocation_.subcommand = listCases) : takeHost(true);
      items_.insert(items_.begin(), commaJoined({solo ? "" : "client", test.name()}));
    });
    app.add_option(solo ? "ADDR" : "HOST", host_,
                   solo ? "An address of the device" : "The server's name or address")
        ->type_name("");
    addRunning(app, kRepeatHelp);
    addInterval(app);
    if (test.forEachCase != nullptr) addCaseFlags(app);
    if (test.uses(Setting::ops))
      app.add_flag("--shrink", invocation_.shrink,
                   "If it fails, search for a shorter walk that fails in the same way");
    addOptions(app, [&](const Option& option) {
      return test.uses(option.setting()) && option.roles.has(solo ? Role::both : Role::client);
    });
  }

  void addRecover(const Workload& test) {
    CLI::App& app = add(test.name(), test.keyword.help, check, [this] {
      using enum Setting;
      takeHost(true);
      const Config config = tool::validate(commaJoined({"recover", join(items_, ",")}));
      const Config typed = parseOptions(join(items_, ","));
      if (config.dryRun) {
        items_.emplace_back("recover");
        invocation_.subcommand = runTest;
        return;
      }
      invocation_.recovers = true;
      invocation_.trialOptions =
          givenText(typed, {count, duration, size, txdepth, qps, cq, cpu, ackTimeout, debug});
      only_ = "recover";
      items_ = {givenText(typed, {addr, port, srcAddr, tos, timeout, seed, with, wait})};
      takeLadder({"qp_error", "disconnect", "invalidate"});
    });
    app.add_option("ADDR", host_, "An address of the device")->type_name("");
    addRunning(app, kRepeatHelp);
    addFormat(app, {"text", "ktap", "junit", "json"});
    addWriteExpect(app);
    addDisturbing(app);
    addOptions(app, [&](const Option& option) {
      return test.uses(option.setting()) && option.roles.has(Role::both);
    });
  }

  void addDisturbing(CLI::App& app) {
    app.add_option("--run", invocation_.ownCommand,
                   "A shell command that disturbs the device, and puts it back")
        ->type_name("COMMAND");
    app.add_flag("--force", invocation_.force,
                 "Disturb even an interface that carries the default route or this SSH session");
  }

  void addRun() {
    CLI::App& app =
        add("run", "Run any command, and print its report", runCommand, [this] { items_ = words_; });
    app.add_option("COMMAND", words_, "Options separated by commas; see krping options")
        ->required()
        ->type_name("")
        ->take_all();
    addRunning(app, kRepeatHelp);
    addInterval(app);
  }

  void addSweep() {
    CLI::App& app = add("sweep", "Run a test over sizes, depths or queue pair counts", sweep, [this] {
      takeHost(true);
      items_.insert(items_.begin(), "client," + test_);
      if (invocation_.axis.values.empty())
        invocation_.axis = {"size", parseAxis(optionFor(Setting::size), "2..1m")};
      const Option& axis = *findOption(invocation_.axis.option);
      if (parseOptions(join(items_, ",")).given(axis.setting()))
        throw UsageError("the sweep is over {}, so it cannot also be given {}", axis.name,
                         flagFor(axis.name));
    });
    Strings tests;
    for (const Workload* workload : workloads())
      if (!workload->solo) tests.emplace_back(workload->name());
    allowOnly(*app.add_option("TEST", test_)->required(), tests);
    app.add_option("HOST", host_, "This host, the --remote one, or one with a persistent server")
        ->type_name("");
    addAxis(app, "--sizes", Setting::size, "Such as 64,4k or 2..1m, which doubles (the default)");
    addAxis(app, "--depths", Setting::txdepth, "Values of txdepth instead");
    addAxis(app, "--qp-counts", Setting::qps, "Values of qps instead");
    addRunning(app, "Runs of each point, whose median is printed (3)");
    addFormat(app, {"text", "csv", "json"});
    addOptions(app, [](const Option& option) {
      return option.roles.has(Role::client) && usedInPairs(option.setting());
    });
  }

  void addAxis(CLI::App& app, const char* flag, Setting setting, const char* help) {
    addValue(app, flag, "LIST", help, [this, setting](const std::string& typed) {
      if (!invocation_.axis.values.empty())
        throw UsageError("a sweep takes one of --sizes, --depths and --qp-counts");
      invocation_.axis = {optionFor(setting).name, parseAxis(optionFor(setting), typed)};
    });
  }

  void addCheck() {
    CLI::App& app = add(
        "check", "Test a device from its port's state to its bandwidth, starting both ends", check, [this] {
          list_ ? void(invocation_.subcommand = listLadder) : takeHost(true);
          takeLadder(disruptive_ ? Strings{"qp_error", "disconnect", "invalidate", "address", "mtu", "link"}
                                 : Strings());
        });
    app.add_option("ADDR", host_, "An address of the device, on this host or the --remote one")
        ->type_name("");
    addRunning(app, "Runs of each measurement, which give its noise (5)");
    addFormat(app, {"text", "ktap", "junit", "json"});
    addCaseFlags(app);
    app.add_flag("--strict", invocation_.strict,
                 "Fail a step or a case that passes though it is expected to fail");
    app.add_flag("--thorough", invocation_.ladder.thorough,
                 "Take up to ten minutes: conform's thorough cases, and a longer stress");
    addList(app, "--only", "Run only the rungs, steps and cases that match one of these globs",
            [this](const std::string& typed) { only_ = typed; });
    addList(app, "--skip", "Leave out the rungs, steps and cases that match one of these globs",
            [this](const std::string& typed) { skip_ = typed; });
    app.add_flag("--disruptive", disruptive_,
                 "End with recover, which takes away the address, changes the MTU and takes the link down");
    addDisturbing(app);
    for (const char* name :
         {"port", "src_addr", "tos", "timeout", "poll", "mem_mode", "seed", "lossy", "with", "wait"})
      addOption(app, *findOption(name), flagFor(name));
  }

  Strings disturbancesOf(const Config& config, Strings usual) const {
    const bool own = !invocation_.ownCommand.empty();
    if (usual.empty() &&
        (own || config.given(Setting::with) || config.given(Setting::wait) || invocation_.force))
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
  void takeLadder(const Strings& usualDisturbances) {
    using enum Setting;
    const Config config = parseOptions(join(items_, ","));
    LadderChoice& choice = invocation_.ladder;
    choice = {.user = invocation_.user,
              .poll = config.cq == CqMode::direct,
              .thorough = choice.thorough,
              .lossy = config.lossy,
              .with = disturbancesOf(config, usualDisturbances)};
    if (config.wait != 0) invocation_.patience = Duration(config.wait);
    if (config.given(seed)) choice.seed = config.seed;
    if (config.given(memMode)) choice.memMode = nameOf(config.memMode);
    if (config.memMode != MemMode::mr && (config.memMode == MemMode::mw) != choice.user)
      throw UsageError("--mem-mode {} needs {}", choice.memMode,
                       choice.user ? "the module, not --user" : "--user");
    items_ = {givenText(config, {addr, port, srcAddr, tos, timeout})};

    const std::vector<Rung> rungs = ladder(choice);
    const auto globsOf = [&](const char* flag, const std::optional<std::string>& typed) {
      const Strings globs = splitGlobs(typed.value_or(""), rungs);
      if (typed && globs.empty()) throw UsageError("{} takes at least one glob", flag);
      return globs;
    };
    invocation_.only = globsOf("--only", only_);
    invocation_.skip = globsOf("--skip", skip_);
    Itinerary(invocation_.only, invocation_.skip).check(rungs);
  }

  void addFileCommands() {
    CLI::App& comparing = add("compare", "List what changed between two saved results", compare);
    comparing.add_option("FILES", invocation_.files, "The old results, then the new")
        ->required()
        ->expected(2)
        ->type_name("")
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
    comparing
        .add_option("--threshold", invocation_.threshold, "The least change of a figure that counts (25)")
        ->type_name("PERCENT");
    CLI::Option* p99 = comparing.add_flag("--p99", invocation_.p99, "Judge p99 latencies too");
    comparing.add_flag("--cases-only", invocation_.casesOnly, "Judge no figures")->excludes(p99);
    comparing.add_flag("--strict", invocation_.strict,
                       "Fail on cases that the new command left out on purpose too");
    CLI::App& reporting = add("report", "Make one HTML page of saved results", writePage);
    reporting.add_option("FILES", invocation_.files, "From --save or --json, or reports of the module")
        ->required()
        ->type_name("")
        ->take_all();
    reporting
        .add_option("-o,--output", invocation_.output,
                    "Otherwise standard output, or on a terminal krping-report.html")
        ->type_name("FILE");
  }

  void addDocument(const char* name, const char* help, std::string (*write)(const Usage&)) {
    app_.add_subcommand(name, help)->footer("")->callback([this, write] {
      say(write(usageOf(app_)));
      throw CLI::Success();
    });
  }

  CLI::App app_{"Tests RDMA drivers through kernel verbs, or with --user through rdma-core.", "krping"};
  Invocation invocation_;
  Strings items_;
  Strings words_;
  std::string host_;
  std::string test_;
  std::string save_;
  std::optional<std::string> writeExpect_;
  std::optional<std::string> only_;
  std::optional<std::string> skip_;
  bool list_ = false;
  bool disruptive_ = false;
};

}  // namespace

std::optional<Invocation> parseCommandLine(Strings arguments) {
  // --mem_mode is --mem-mode, as in a command.
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument.starts_with("--"))
      std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
  }
  return CommandLine().parse(std::move(arguments));
}

}  // namespace krping::tool
