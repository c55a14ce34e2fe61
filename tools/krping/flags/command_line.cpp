// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The command line as a whole: its subcommands, and rping's flags, which stand without one.
#include <krping/engine.h>

#include <cmath>

#include "tools/krping/cli/usage.hpp"
#include "tools/krping/flags/builder.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/system.hpp"
#include "tools/krping/util/terminal.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

constexpr std::pair<const char*, const char*> kRpingLetters[] = {
    {"server", "-s"},  {"client", "-c"},   {"addr", "-a"},     {"port", "-p"},
    {"count", "-C"},   {"size", "-S"},     {"src_addr", "-I"}, {"persistent", "-P"},
    {"verbose", "-v"}, {"validate", "-V"}, {"debug", "-d"},    {"manual_qp", "-q"}};

int runAgent(const Invocation& invocation) {
  catchInterrupts();
  return serveAsAgent(*localHost(invocation.user));
}

Usage usageOf(const CLI::App& app) {
  Usage usage{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group() == kHiddenGroup || option == app.get_help_ptr()) continue;
    Strings names;
    for (const std::string& letter : option->get_snames()) names.push_back("-" + letter);
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    if (option->get_positional()) names.push_back(option->get_name());
    usage.arguments.push_back({names, option->get_expected_min() != 0 ? option->get_type_name() : "",
                               option->get_description(), option->get_required()});
  }
  for (const CLI::App* subcommand : app.get_subcommands({}))
    if (subcommand->get_group() != kHiddenGroup) usage.subcommands.push_back(usageOf(*subcommand));
  return usage;
}

void addRping(Builder& line) {
  constexpr const char* kGroup = "As rping, without a subcommand";
  for (const auto& [name, letter] : kRpingLetters)
    line.addOption(line.root, *findOption(name), letter)->group(kGroup);
  line.addValue(line.root, "-D", "MS", "Milliseconds between pings",
                [&line](const std::string& typed) {
                  if (!toNumber(typed))
                    throw UsageError("-D takes a whole number of milliseconds, not '{}'", printable(typed));
                  line.items.push_back(optionText(optionFor(Setting::delay), typed + "ms"));
                })
      ->group(kGroup);
}

bool usedRpingFlag(const Builder& line) {
  return line.root.count("-D") != 0 || std::ranges::any_of(kRpingLetters, [&](const auto& row) {
           return line.root.count(row.second) != 0;
         });
}

void addFileCommands(Builder& line) {
  CLI::App& comparing = line.add("compare", "List what changed between two saved results", compare);
  comparing.add_option("FILES", line.invocation.files, "The old results, then the new")
      ->required()
      ->expected(2)
      ->type_name("")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  comparing
      .add_option("--threshold", line.invocation.threshold, "The least change of a figure that counts (25)")
      ->type_name("PERCENT");
  CLI::Option* p99 = comparing.add_flag("--p99", line.invocation.p99, "Judge p99 latencies too");
  comparing.add_flag("--cases-only", line.invocation.casesOnly, "Judge no figures")->excludes(p99);
  comparing.add_flag("--strict", line.invocation.strict,
                     "Fail on cases that the new command left out on purpose too");
  line.addUnits(comparing);
  CLI::App& reporting = line.add("report", "Make one HTML page of saved results", writePage);
  reporting.add_option("FILES", line.invocation.files, "From --save or --json, or reports of the module")
      ->required()
      ->type_name("")
      ->take_all();
  reporting
      .add_option("-o,--output", line.invocation.output,
                  "Otherwise standard output, or on a terminal krping-report.html")
      ->type_name("FILE");
  line.addUnits(reporting);
}

void addDocument(Builder& line, const char* name, const char* help, std::string (*write)(const Usage&)) {
  line.root.add_subcommand(name, help)->footer("")->callback([&line, write] {
    say(write(usageOf(line.root)));
    throw CLI::Success();
  });
}

void addEverything(Builder& line) {
  line.root.set_version_flag("--version", "krping " KRPING_VERSION);
  line.root.footer(
      fmt::format("Examples:\n{}\nExit status: 0 pass, 1 fail, 2 bad usage, 4 skip.", kExamples));
  line.root.require_subcommand(0, 1);
  line.root.option_defaults()->take_last();
  line.addWhere(line.root);
  addRping(line);
  addServer(line);
  for (const Workload* workload : workloads())
    workload->uses(Setting::with) ? addRecover(line, *workload) : addTest(line, *workload);
  addRun(line);
  addSweep(line);
  addCheck(line);
  addFileCommands(line);
  line.addJson(line.add("devices", "List the RDMA ports and their addresses", listDevices));
  line.addJson(line.add("status", "List the module's live runs, with their peers and rates", listRuns));
  line.add("options", "Print the reference of the command language", printOptions);
  addDocument(line, "completion", "Print a script for bash's completion", bashCompletion);
  addDocument(line, "man", "Print the man page", manPage);
  line.addWhere(*line.add("agent", "The other end of --remote", runAgent).group(kHiddenGroup));
}

Invocation invocationOf(Builder& line) {
  Invocation& invocation = line.invocation;
  if (invocation.subcommand != nullptr && usedRpingFlag(line))
    throw UsageError("a subcommand's flags go after its name");
  if (invocation.subcommand == nullptr) {
    if (!usedRpingFlag(line)) throw UsageError("nothing to do\n\n{}", line.root.help());
    line.settlePlace(line.given().role == Role::server ? Place::kServer : Place::kRpingClient);
    invocation.subcommand = runAsRping;
  }
  if (!std::isfinite(invocation.threshold) || invocation.threshold < 0)
    throw UsageError("--threshold takes a percentage from 0 up, not {}", invocation.threshold);
  invocation.options = join(line.items, ",");
  line.openFiles();
  return invocation;
}

}  // namespace

std::optional<Invocation> parseCommandLine(Strings arguments) {
  // --mem_mode is --mem-mode, as in a command.
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument.starts_with("--"))
      std::replace(argument.begin(), std::ranges::find(argument, '='), '_', '-');
  }
  std::ranges::reverse(arguments);

  Builder line;
  addEverything(line);
  try {
    line.root.parse(arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw UsageError("{}; see krping --help", printable(error.what()));
    line.root.exit(error);
    return {};
  }
  return invocationOf(line);
}

}  // namespace krping::tool
