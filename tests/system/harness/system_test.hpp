// The fixture of every system test, and the one header that a test includes:
//
//   using Ping = SystemTest;
//   TEST_F(Ping, Works) { EXPECT_THAT(passingPair("", "count=3").client, Reports("iterations", "3")); }
//
// After each test it checks that the kernel has not complained, that no run is left, and that the
// device's resource counts are back where they were.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "guest.hpp"
#include "run.hpp"

namespace krping::test {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;
using testing::Not;

struct Pair {
  Outcome server;
  Outcome client;
};

class SystemTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Commands for the guest's address and this test's port. The options may override both.
  std::string server(const std::string& options = "") const { return command("server", options); }
  std::string client(const std::string& options = "") const { return command("client", options); }

  // Runs a server and then a client, to their ends.
  Pair runPair(const std::string& serverOptions, const std::string& clientOptions) const;
  // The same, and both must pass.
  Pair passingPair(const std::string& serverOptions, const std::string& clientOptions) const;

  const std::string& log() { return log_.text(); }

  const int port = guest::freshPort();

 private:
  std::string command(const std::string& role, const std::string& options) const;

  guest::Log log_;
};

// A fixture for TEST_P, whose cases are named after their options by optionsName.
class OptionsTest : public SystemTest, public testing::WithParamInterface<const char*> {};
std::string optionsName(const testing::TestParamInfo<const char*>& info);

}  // namespace krping::test
