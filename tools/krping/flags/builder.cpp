// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "tools/krping/flags/builder.hpp"

#include "krping/command/value.hpp"
#include "tools/krping/cli/reference.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/suites/expected.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// What an option's letter is in a subcommand, as in ping and perftest.
constexpr std::pair<Setting, const char*> kLetters[] = {
    {Setting::count, "-c"},   {Setting::size, "-s"},    {Setting::port, "-p"},  {Setting::delay, "-i"},
    {Setting::srcAddr, "-I"}, {Setting::verbose, "-v"}, {Setting::device, "-d"}};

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

}  // namespace

std::string flagsFor(const Option& option) {
  std::string names = flagFor(option.name);
  if (*option.alias != '\0') names += "," + flagFor(option.alias);
  for (const auto& [setting, letter] : kLetters)
    if (&optionFor(setting) == &option) names += std::string(",") + letter;
  return names;
}

void allowOnly(CLI::Option& option, const Strings& words) {
  option.type_name(join(words, "|"))->transform(CLI::IsMember(words, CLI::ignore_case).description(""));
}

CLI::App& Builder::add(const std::string& name, const std::string& help, Subcommand subcommand,
                       std::function<void()> then) {
  return *root.add_subcommand(name, help)->footer("")->callback([=, this] {
    invocation.subcommand = subcommand;
    if (then) then();
  });
}

CLI::Option* Builder::addValue(CLI::App& app, const std::string& names, const std::string& placeholder,
                               const std::string& help, const Taker& take) {
  return app.add_option_function<std::string>(names, take, help)->type_name(placeholder);
}

CLI::Option* Builder::addList(CLI::App& app, const std::string& names, const std::string& help,
                              const Taker& take) {
  return addValue(app, names, "LIST", help, take)->join('+');
}

void Builder::takeOption(const Option& option, const std::string& typed) {
  if (option.setting() == Setting::addr) {
    place.addr = typed;
    place.addrOption = &option;
  } else if (option.setting() == Setting::srcAddr) {
    place.source = typed;
  } else {
    const bool isList = option.kind == Kind::text || option.kind == Kind::cpus;
    items.push_back(optionText(option, isList ? listText(typed) : typed));
  }
}

CLI::Option* Builder::addOption(CLI::App& app, const Option& option, const std::string& names,
                                const Diverter& divert) {
  const auto take = [this, &option, divert](const std::string& typed) {
    if (!divert || !divert(option, typed)) takeOption(option, typed);
  };
  if (option.kind == Kind::text) return addList(app, names, option.help, take);
  if (!placeholderOf(option).empty()) return addValue(app, names, placeholderOf(option), option.help, take);
  return app.add_flag_function(
      names, [take](std::int64_t times) { take(times > 0 ? "1" : "0"); }, option.help);
}

void Builder::addOptions(CLI::App& app, const std::function<bool(const Option&)>& advertised,
                         const Diverter& divert) {
  for (const Option& option : options()) {
    if (option.setting() == Setting::role || option.setting() == Setting::test) continue;
    const bool shown = advertised(option) && option.setting() != Setting::addr;
    addOption(app, option, flagsFor(option), divert)->group(shown ? "Options of the test" : kHiddenGroup);
  }
}

void Builder::addJson(CLI::App& app) {
  app.add_flag_callback("--json", [this] { invocation.format = "json"; }, "Print JSON");
}

void Builder::addWhere(CLI::App& app) {
  app.add_flag_callback(
      "--user", [this] { invocation.user = true; }, "Run on rdma-core, without the module or root");
  addJson(app);
}

void Builder::addExpect(CLI::App& app) {
  app.add_option("--expect", invocation.expectFiles, "Rows of the driver's known faults; may be repeated")
      ->type_name("FILE")
      ->type_size(1)
      ->expected(1)
      ->allow_extra_args(false)
      ->take_all();
}

void Builder::addWriteExpect(CLI::App& app) {
  addValue(app, "--write-expect", "FILE", "Write the rows that would excuse this run, and those of --expect",
           [this](const std::string& path) { writeExpect_ = path; });
}

void Builder::addCaseFlags(CLI::App& app) {
  addWriteExpect(app);
  app.add_flag("--list", lists, "Print the names of what it would run, and run nothing");
}

void Builder::addRunning(CLI::App& app, const char* repeatHelp) {
  addWhere(app);
  addExpect(app);
  RemoteAccess& remote = invocation.remote;
  app.add_option("--remote", remote.host, "Start the other end on this host, through SSH")
      ->type_name("[USER@]HOST");
  app.add_option("--ssh", remote.ssh, "The SSH client and its options")
      ->type_name("COMMAND")
      ->envname("KRPING_SSH");
  app.add_option("--remote-path", remote.program, "Where krping is on that host; it may start with sudo")
      ->type_name("PATH");
  app.add_option("--save", save_, "Save the results, for compare and report")->type_name("FILE");
  addValue(app, "--repeat", "N", repeatHelp, [this](const std::string& typed) {
    Option repeat = optionFor(Setting::qps);
    repeat.name = "--repeat";
    invocation.repeat = static_cast<unsigned>(parseValue(repeat, typed));
  });
}

void Builder::addInterval(CLI::App& app) {
  addValue(app, "--interval", "TIME", "Print a line for each period", [this](const std::string& typed) {
    Option interval = optionFor(Setting::timeout);
    interval.name = "--interval";
    invocation.interval = Duration(parseValue(interval, typed));
  });
}

void Builder::addFormat(CLI::App& app, const Strings& formats) {
  allowOnly(*app.add_option("--format", invocation.format, "How to print the results"), formats);
}

void Builder::addUnits(CLI::App& app) {
  app.add_flag_callback("--report-gbits", leadWithGigabits, "Give bandwidths in Gb/s first");
}

void Builder::addFloors(CLI::App& app) {
  for (const Floor::Kind& kind : Floor::kinds())
    addValue(app, kind.flag, kind.placeholder, kind.help, [this, &kind](const std::string& typed) {
      invocation.floors.push_back(Floor::parse(kind, typed));
    });
}

Config Builder::given() const { return parseOptions(join(items, ",")); }

void Builder::settlePlace(Place::Of whose) {
  const Strings options = place.options(whose, given(), invocation);
  items.insert(items.begin(), options.begin(), options.end());
}

// --write-expect may name a file of --expect, whose rows it keeps.
void Builder::openFiles() {
  invocation.rows = readExpectations(invocation.expectFiles);
  if (!save_.empty()) invocation.save = std::make_shared<OutputFile>(save_, invocation.expectFiles);
  if (!writeExpect_) return;
  if (writeExpect_->empty()) throw UsageError("--write-expect takes the name of a file");
  invocation.writeExpect = std::make_shared<OutputFile>(*writeExpect_);
  if (invocation.save && invocation.save->isSameAs(*invocation.writeExpect))
    throw UsageError("{}: --save and --write-expect need a file each", save_);
}

}  // namespace krping::tool
