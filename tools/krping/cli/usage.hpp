// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The command line as data, and the documents that are made from it.
#pragma once

#include "tools/krping/util/common.hpp"

namespace krping::tool {

// What --help shows for the program, or for one subcommand.
struct Usage {
  struct Argument {
    Strings names;      // "-s" and "--size"; "HOST" if it is positional
    std::string value;  // "BYTES" or "write|read|send"; empty if there is none
    std::string help;
    bool required = false;

    bool positional() const { return !names.front().starts_with('-'); }
    // The first of the long ones: the rest are aliases.
    const std::string& longName() const { return names[names.size() > 1 && !names[0].starts_with("--")]; }
    bool operator==(const Argument&) const = default;
  };

  std::string name;
  std::string help;
  std::vector<Argument> arguments;
  std::vector<Usage> subcommands;
};

inline constexpr const char* kExamples =
    R"(  krping check                               everything, on every active device
  krping check mlx5_0 --write-expect f       the same on one, and rows that excuse its faults: give them with --expect f
  krping server --persistent                 on one host, and on another:
  krping bw node1 --op read --size 64k
  krping run client,addr=192.0.2.1,count=9   any command, as /proc/krping takes it
)";

std::string bashCompletion(const Usage& program);
std::string manPage(const Usage& program);

}  // namespace krping::tool
