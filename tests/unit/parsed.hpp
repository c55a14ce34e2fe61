// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A command and what became of it, in strings that a test can match.
#pragma once

#include <string>

#include "krping/command/agreement.hpp"
#include "krping/command/command.hpp"
#include "krping/command/descriptor.hpp"
#include "krping/command/value.hpp"
#include "tests/unit/fabric/fabric.hpp"

namespace krping::test {

struct Parsed {
  Parsed() = default;
  explicit Parsed(const std::string& text) { record(parseCommand(text, config)); }

  void record(const Status& status) {
    if (status) return;
    FixedText<4096> text;
    status.error().describe(text);
    error = status.error().code();
    reason = text.view();
  }

  // Every field, given or not: " role=client test=ping port=7174 ... ".
  std::string settings() const {
    FixedText<4096> text;
    text.print(" role={} test={} ", nameOf(config.role), nameOf(config.test));
    for (const Option& option : options()) {
      text.print("{}=", option.name);
      printValue(option, config, text);
      text.append(" ");
    }
    return text.c_str();
  }
  std::string command() const { return printed(printCommand); }
  std::string ignored() const { return printed(printIgnored); }

  Config config;
  int error = 0;
  std::string reason;

 private:
  std::string printed(void (*print)(const Config&, TextWriter&)) const {
    FixedText<4096> text;
    print(config, text);
    return text.c_str();
  }
};

inline Parsed agreed(const Parsed& server, const Proposal& proposal) {
  Parsed result;
  result.record(agree(server.config, proposal, result.config));
  return result;
}

inline Proposal proposalOf(const Parsed& client) {
  Proposal proposal;
  propose(client.config, proposal);
  return proposal;
}

// While one lives, the backend has no fast registration.
struct InUserSpace {
  ~InUserSpace() { fake::fabric.features = before; }
  const u32 before = std::exchange(fake::fabric.features, KP_FEATURE_MW);
};

}  // namespace krping::test
