// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The flags of `krping sweep`.
#include "krping/command/rules.hpp"
#include "tools/krping/flags/builder.hpp"
#include "tools/krping/hosts/command.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

void addAxisFlag(Builder& line, CLI::App& app, const char* flag, Setting setting, const char* help) {
  line.addValue(app, flag, "LIST", help, [&line, setting](const std::string& typed) {
    line.invocation.axes.push_back(parseAxis(optionFor(setting), typed));
  });
}

void addAxisFlags(Builder& line, CLI::App& app) {
  addAxisFlag(line, app, "--sizes", Setting::size, "Such as 64,4k or 2..1m, which doubles (the default)");
  addAxisFlag(line, app, "--depths", Setting::txdepth, "Values of txdepth");
  addAxisFlag(line, app, "--qp-counts", Setting::qps, "Values of qps");
  app.add_option_function<Strings>(
         "--over",
         [&line](const Strings& all) {
           for (const std::string& typed : all) line.invocation.axes.push_back(parseAxis(typed));
         },
         "Values of any option, or without a list all of a keyword's or a flag's; a sweep may have two axes")
      ->type_name("OPTION[=LIST]")
      ->type_size(1)
      ->expected(1)
      ->allow_extra_args(false)
      ->take_all();
}

// --op write,read and --txdepth 1..64.
bool takeAsAxis(Builder& line, const Option& option, const std::string& typed) {
  const bool several = typed.contains(',') || typed.contains("..");
  if (!several || !option.holdsNumber()) return false;
  line.invocation.axes.push_back(parseAxis(option, typed));
  return true;
}

}  // namespace

void addSweep(Builder& line) {
  const auto test = std::make_shared<std::string>();
  CLI::App& app = line.add("sweep", "Run a test over sizes, or over the values of one or two options", sweep,
                           [&line, test] {
                             line.settlePlace(Place::kSweep);
                             line.items.insert(line.items.begin(), "client," + *test);
                             settleAxes(line.invocation.axes, line.given());
                           });
  Strings tests;
  for (const Workload* workload : workloads())
    if (!workload->solo) tests.emplace_back(workload->name());
  allowOnly(*app.add_option("TEST", *test)->required(), tests);
  app.add_option("HOST", line.place.host,
                 "This host or a device of it, the --remote host, or one with a persistent server")
      ->type_name("");
  addAxisFlags(line, app);
  line.addRunning(app, "Runs of each point, whose median is printed (3)");
  line.addFormat(app, {"text", "csv", "json"});
  line.addUnits(app);
  line.addFloors(app);
  line.addOptions(
      app,
      [](const Option& option) { return option.roles.has(Role::client) && usedInPairs(option.setting()); },
      std::bind_front(takeAsAxis, std::ref(line)));
}

}  // namespace krping::tool
