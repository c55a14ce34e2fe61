// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// `krping man`. Only the prose is written here: subcommands and flags come from the command line.
#include <krping/engine.h>

#include <algorithm>

#include "tools/krping/cli/reference.hpp"
#include "tools/krping/cli/usage.hpp"
#include "tools/krping/util/text.hpp"

namespace krping::tool {
namespace {

using Argument = Usage::Argument;

constexpr const char* kPage = R"(.TH KRPING 1 "" "krping {version}"
.nh
.ad l
.SH NAME
krping \- test RDMA drivers and adapters
.SH SYNOPSIS
.B krping
.IR SUBCOMMAND " [" ARGUMENT "...] [" FLAG ...]
.br
.B krping
.BR \-s | \-c
.RI [ FLAG ...]
.SH DESCRIPTION
.B krping
runs pings, measurements, a conformance suite and stress tests on an RDMA device.
It drives the kernel module
.BR rdma_krping ,
which it loads if need be, and that takes root.
With
.B \-\-user
it runs the same tests on rdma-core instead.
The client picks the test, so a plain server serves every one.
.SH SUBCOMMANDS
{subcommands}.SS Without a subcommand
The flags are those of
.BR rping (1),
which may be the peer.
{rping}.SH FLAGS
Each applies to the subcommands in brackets, where
.I tests
are {tests}.
{flags}.SH OPTIONS OF THE TESTS
These are also the options of a command, as
.B run
and
.I /proc/krping
take it:
.B \-\-mem\-mode mr
is
.BR mem_mode=mr .
Sizes take k and m, which are powers of two.
Times take us, ms, s, m and h, and are seconds otherwise.
.B krping options
prints the defaults that depend on the test.
{options}.SH EXIT STATUS
.TP
.B 0
The test passed.
.TP
.B 1
It failed, was stopped short, or the kernel logged a warning.
For
.BR compare ,
a regression.
.TP
.B 2
A bad flag, command, results file or row of expectations.
.TP
.B 4
It was skipped: the device cannot do the test.
.SH ENVIRONMENT
.TP
.B KRPING_SSH
The default of
.BR \-\-ssh .
.TP
.B NO_COLOR
Turns colour off.
.SH FILES
.TP
.I /proc/krping
A write runs one command in the module, and succeeds only if the test passed.
.TP
.I /sys/kernel/config/krping
Each folder is a run in the background.
.SH EXAMPLES
.EX
{examples}.EE
.SH SEE ALSO
.BR rping (1),
.BR rdma (8),
and the manual in the source's Documentation folder, which the Debian package puts in
.IR /usr/share/doc/krping .
)";

std::string escaped(std::string_view text) {
  std::string roff = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char letter : text) {
    if (letter == '-' || letter == '\\') roff += '\\';
    roff += letter == '\\' ? 'e' : letter;
  }
  return roff;
}

std::string bold(std::string_view text) { return "\\fB" + escaped(text) + "\\fR"; }
std::string italic(std::string_view text) { return "\\fI" + escaped(text) + "\\fR"; }

std::string entry(const std::string& tag, const std::string& text) {
  return fmt::format(".TP\n{}\n{}\n", tag, escaped(text));
}

std::string flagEntry(const Argument& flag, const std::string& notes = "") {
  return entry(bold(join(flag.names, ", ")) + (flag.value.empty() ? "" : " " + italic(flag.value)),
               flag.help + "." + (notes.empty() ? "" : " [" + notes + "]"));
}

std::string subcommandEntry(const Usage& subcommand) {
  std::string tag = bold(subcommand.name), details;
  for (const Argument& argument : subcommand.arguments) {
    if (!argument.positional()) continue;
    const std::string& name = argument.names.front();
    const std::string shown = italic(argument.value.empty() ? name : argument.value);
    tag += argument.required ? " " + shown : " [" + shown + "]";
    if (!argument.help.empty())
      details += fmt::format(".br\n{}: {}.\n", italic(name), escaped(argument.help));
  }
  return entry(tag, subcommand.help + ".") + details;
}

// A subcommand may have a flag of its own that is named like an option.
const Option* optionOf(const Argument& flag) {
  const Option* option = findOption(flag.longName().substr(2));
  return option != nullptr && flag.help == option->help ? option : nullptr;
}

// The subcommands that have this very flag, with "tests" for all of `tests`.
std::string takersOf(const Argument& flag, const Usage& program, const Strings& tests) {
  Strings takers;
  for (const Usage& subcommand : program.subcommands)
    if (std::ranges::count(subcommand.arguments, flag) != 0) takers.push_back(subcommand.name);
  Strings others = takers;
  if (std::erase_if(others, [&](auto& name) { return std::ranges::count(tests, name) != 0; }) != tests.size())
    return join(takers, ", ");
  others.insert(others.begin(), "tests");
  return join(others, ", ");
}

}  // namespace

std::string manPage(const Usage& program) {
  Strings tests;
  for (const Workload* workload : workloads()) tests.emplace_back(workload->name());

  std::string subcommands, rping, ownFlags, tableFlags;
  std::vector<Argument> flags;
  for (const Usage& subcommand : program.subcommands) {
    subcommands += subcommandEntry(subcommand);
    for (const Argument& argument : subcommand.arguments)
      if (!argument.positional() && std::ranges::count(flags, argument) == 0) flags.push_back(argument);
  }
  for (const Argument& flag : program.arguments) rping += flagEntry(flag);
  for (const Argument& flag : flags)
    if (optionOf(flag) == nullptr) ownFlags += flagEntry(flag, takersOf(flag, program, tests));
  for (const Option& option : options()) {
    const auto flag = std::ranges::find(flags, &option, optionOf);
    if (flag != flags.end()) tableFlags += flagEntry(*flag, notesOn(option));
  }

  return fmt::format(kPage, fmt::arg("version", KRPING_VERSION), fmt::arg("subcommands", subcommands),
                     fmt::arg("rping", rping), fmt::arg("tests", join(tests, ", ")),
                     fmt::arg("flags", ownFlags), fmt::arg("options", tableFlags),
                     fmt::arg("examples", escaped(kExamples)));
}

}  // namespace krping::tool
