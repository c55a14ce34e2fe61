// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The command line, once it is understood, and the subcommands that it leads to.
#pragma once

#include <optional>

#include "tools/krping/hosts/host.hpp"
#include "tools/krping/results/floor.hpp"
#include "tools/krping/suites/axis.hpp"
#include "tools/krping/suites/ladder.hpp"
#include "tools/krping/util/output_file.hpp"

namespace krping::tool {

struct Invocation {
  int (*subcommand)(const Invocation&) = nullptr;

  // Checked options from the flags, as part of a command. For `run`, the whole command as it was typed.
  std::string options;
  bool user = false;
  RemoteAccess remote;
  std::string format = "text";
  std::shared_ptr<OutputFile> save;  // null without --save
  Duration interval{};
  unsigned repeat = 0;

  Strings expectFiles;
  std::string rows;                         // their text
  std::shared_ptr<OutputFile> writeExpect;  // null without --write-expect
  bool strict = false;
  bool shrink = false;

  LadderChoice ladder;
  Strings only;  // the globs of a check
  Strings skip;

  bool recovers = false;     // it is `krping recover`: a check of that rung alone
  std::string trialOptions;  // for that rung's steps
  std::string ownCommand;
  Duration patience = 30s;  // with the port and the traffic, after a disturbance of the host
  bool force = false;

  std::vector<Axis> axes;  // the first runs along each series
  Floors floors;

  Strings files;
  std::string output;
  double threshold = 25;
  bool casesOnly = false;
  bool p99 = false;
};

// Nothing, if it has only printed help or the version.
std::optional<Invocation> parseCommandLine(Strings arguments);

int runCommand(const Invocation& invocation);
int runTest(const Invocation& invocation);
int runAsRping(const Invocation& invocation);
int sweep(const Invocation& invocation);
int check(const Invocation& invocation);
int listLadder(const Invocation& invocation);
int listCases(const Invocation& invocation);
int compare(const Invocation& invocation);
int writePage(const Invocation& invocation);
int listDevices(const Invocation& invocation);
int listRuns(const Invocation& invocation);
int printOptions(const Invocation& invocation);

}  // namespace krping::tool
