// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The subcommands that make one run. They come from the workloads' descriptors, and their flags from the
// option table.
#include "krping/command/rules.hpp"
#include "tools/krping/flags/builder.hpp"
#include "tools/krping/hosts/command.hpp"

namespace krping::tool {

void addServer(Builder& line) {
  CLI::App& app = line.add("server", "Wait for a client, and serve the test that it picks", runTest, [&line] {
    line.settlePlace(Place::kServer);
    line.items.insert(line.items.begin(), "server");
  });
  app.add_option("ADDR", line.place.host,
                 "Where to listen: an address, a device or an interface; everywhere if left out")
      ->type_name("");
  line.addWhere(app);
  line.addExpect(app);
  line.addInterval(app);
  line.addUnits(app);
  line.addOptions(app, [](const Option& option) {
    return !option.choosesTest() && hasEffect(option, {.role = Role::server});
  });
}

void addTest(Builder& line, const Workload& test) {
  const bool solo = test.solo;
  CLI::App& app = line.add(test.name(), test.keyword.help, runTest, [&line, &test, solo] {
    line.lists ? void(line.invocation.subcommand = listCases)
               : line.settlePlace(solo ? Place::kBothEnds : Place::kClient);
    line.items.insert(line.items.begin(), commaJoined({solo ? "" : "client", test.name()}));
  });
  app.add_option(solo ? "ADDR" : "HOST", line.place.host,
                 solo ? "The device: its name, its interface or an address"
                      : "The server's name or address, which may end in :PORT")
      ->type_name("");
  line.addRunning(app, kRepeatHelp);
  line.addInterval(app);
  line.addUnits(app);
  if (!solo) line.addFloors(app);
  if (test.forEachCase != nullptr) line.addCaseFlags(app);
  if (test.uses(Setting::ops))
    app.add_flag("--shrink", line.invocation.shrink,
                 "If it fails, search for a shorter walk that fails in the same way");
  line.addOptions(app, [&](const Option& option) {
    return test.uses(option.setting()) && option.roles.has(solo ? Role::both : Role::client);
  });
}

void addRun(Builder& line) {
  CLI::App& app = line.add("run", "Run any command, and print its report", runCommand);
  app.add_option("COMMAND", line.items, "Options separated by commas; see krping options")
      ->required()
      ->type_name("")
      ->take_all();
  line.addRunning(app, kRepeatHelp);
  line.addInterval(app);
  line.addUnits(app);
  line.addFloors(app);
}

}  // namespace krping::tool
