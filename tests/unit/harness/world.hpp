// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The engine on the simulated fabric, driven as a front end drives it. The one header that an engine test
// includes:
//
//   using Ping = OnBothFabrics;
//   INSTANTIATE_TEST_SUITE_P(, Ping, kFabrics, fabricName);
//   TEST_P(Ping, Works) { EXPECT_THAT(runPair("", "count=3").client, Passed()); }
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <krping/engine.h>

#include "krping/command/descriptor.hpp"
#include "tests/system/harness/outcome.hpp"
#include "tests/unit/fabric/fabric.hpp"

namespace krping::test {

using fake::fabric;
using fake::Personality;
using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;
using testing::Not;

inline constexpr u32 kRoot = KRPING_CALLER_NET_ADMIN | KRPING_CALLER_RAW_IO;
inline constexpr u32 kUserSpace = kUserSpaceFeatures;

// A fresh fabric and engine. At its end, no rule may have been broken and nothing may be left.
class World : Pinned {
 public:
  explicit World(Personality personality = Personality::roce, u64 seed = 0);
  ~World();

 private:
  testing::ScopedTrace trace_;
};

class Job : Pinned {
 public:
  explicit Job(const std::string& command, u32 caller = kRoot, const std::string& rows = "");
  ~Job();

  std::string state() const;
  bool ended(u64 within = 0);
  // Returns once the run has left "connecting", one way or another.
  void awaitConnected();
  Outcome wait();
  Outcome stop();

 private:
  krping_run* run_;
};

struct Pair {
  Outcome server;
  Outcome client;
};

std::string server(const std::string& options = "");
std::string client(const std::string& options = "");
// `rows` is the text of an expectations file.
Outcome run(const std::string& command, const std::string& rows = "");
// Runs a server and then a client, to their ends. A server that no client has reached is stopped.
Pair runPair(const std::string& serverOptions, const std::string& clientOptions,
             const std::string& rows = "");
// The same, and both must pass.
Pair passingPair(const std::string& serverOptions, const std::string& clientOptions);

// Some conformance cases make a post that must be refused.
void forgiveMeantRefusals();

// Does something to the Nth transfer of this opcode and length, counted from 1.
void onNthTransfer(u64 nth, kp_opcode opcode, size_t length, std::function<void(fake::Transfer&)> harm);

class OnBothFabrics : public testing::TestWithParam<Personality> {
  World world_{GetParam()};
};

inline const auto kFabrics = testing::Values(Personality::roce, Personality::iwarp);
std::string fabricName(const testing::TestParamInfo<Personality>& info);
// "bw,op=read" as a test's name.
std::string testName(std::string options);

}  // namespace krping::test
