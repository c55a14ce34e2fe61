// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping completion`.
#include "tools/krping/cli/usage.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

// bash passes the word that is being completed as $2, and the one before it as $3.
constexpr const char* kScript = R"(# bash completion for krping
_krping() {{
	local words=''
	case ${{COMP_WORDS[1]}}:$3:$2 in
{}	esac
	((COMP_CWORD > 1)) || words='{} --help --version'
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _krping krping
)";

std::string offer(const std::string& pattern, const Strings& words) {
  return fmt::format("\t{}) words='{}' ;;\n", pattern, join(words, " "));
}

}  // namespace

std::string bashCompletion(const Usage& program) {
  std::string cases;
  Strings subcommands;
  for (const Usage& subcommand : program.subcommands) {
    Strings flags{"--help"};
    for (const Usage::Argument& argument : subcommand.arguments) {
      const std::string& before = argument.positional() ? subcommand.name : argument.longName();
      if (!argument.positional()) flags.push_back(before);
      if (argument.value.contains('|'))
        cases += offer(fmt::format("{0}:{1}: | {0}:{1}:[!-]*", subcommand.name, before),
                       split(argument.value, '|'));
    }
    cases += offer(subcommand.name + ":*:-*", flags);
    subcommands.push_back(subcommand.name);
  }
  return fmt::format(kScript, cases, join(subcommands, " "));
}

}  // namespace krping::tool
