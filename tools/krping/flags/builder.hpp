// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the subcommands' flags are made with, and what they have gathered once they are parsed.
// Only this folder knows CLI11.
#pragma once

#include <CLI/CLI.hpp>

#include "krping/command/descriptor.hpp"
#include "tools/krping/cli/invocation.hpp"
#include "tools/krping/flags/place.hpp"

namespace krping::tool {

inline constexpr const char* kHiddenGroup = "";
inline constexpr const char* kRepeatHelp = "Run it this often, for samples that compare can judge";

// "--src-addr,-I"
std::string flagsFor(const Option& option);
// Shown as a keyword's values are.
void allowOnly(CLI::Option& option, const Strings& words);

class Builder : Pinned {
 public:
  using Subcommand = int (*)(const Invocation&);
  using Taker = std::function<void(const std::string&)>;
  // True if it has taken the value, which is then not the option's.
  using Diverter = std::function<bool(const Option&, const std::string&)>;

  // `then` runs once all of its flags are taken.
  CLI::App& add(const std::string& name, const std::string& help, Subcommand subcommand,
                std::function<void()> then = {});
  CLI::Option* addValue(CLI::App& app, const std::string& names, const std::string& placeholder,
                        const std::string& help, const Taker& take);
  // It may be given more than once.
  CLI::Option* addList(CLI::App& app, const std::string& names, const std::string& help, const Taker& take);
  CLI::Option* addOption(CLI::App& app, const Option& option, const std::string& names,
                         const Diverter& divert = {});
  // Those that have no effect are accepted, as in a command, but not advertised.
  void addOptions(CLI::App& app, const std::function<bool(const Option&)>& advertised,
                  const Diverter& divert = {});

  void addJson(CLI::App& app);
  void addWhere(CLI::App& app);
  void addExpect(CLI::App& app);
  void addWriteExpect(CLI::App& app);
  void addCaseFlags(CLI::App& app);
  void addRunning(CLI::App& app, const char* repeatHelp);
  void addInterval(CLI::App& app);
  void addFormat(CLI::App& app, const Strings& formats);
  void addUnits(CLI::App& app);
  void addFloors(CLI::App& app);

  // The options so far.
  Config given() const;
  // Adds those for the addresses and names that were typed.
  void settlePlace(Place::Of whose);
  void openFiles();

  CLI::App root{"Tests RDMA drivers through kernel verbs, or with --user through rdma-core.", "krping"};
  Invocation invocation;
  Strings items;  // of the command
  Place place;
  bool lists = false;

 private:
  void takeOption(const Option& option, const std::string& typed);

  std::string save_;
  std::optional<std::string> writeExpect_;
};

void addServer(Builder& line);
void addTest(Builder& line, const Workload& test);
void addRun(Builder& line);
void addSweep(Builder& line);
void addCheck(Builder& line);
void addRecover(Builder& line, const Workload& test);

}  // namespace krping::tool
