// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A report has room for any number of keys, and loses neither a key nor an event in silence.
#include "krping/run/report.hpp"

#include <list>

#include "krping/verbs/events.hpp"
#include "tests/unit/harness/world.hpp"

namespace krping::test {
namespace {

class Reporting : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(report_.init()); }

  void note(size_t count) {
    while (count-- > 0) report_.note(keys_.emplace_back(fmt::format("key_{}", keys_.size())).c_str(), count);
  }
  Outcome sealed() {
    report_.seal();
    FixedText<8192> text;
    report_.print(text);
    return {report_.code(), text.c_str()};
  }

  World world_;
  std::list<std::string> keys_;
  Report report_;
};

TEST_F(Reporting, ReservingMakesRoomAndKeepsWhatWasThere) {
  note(Report::kUsualNotes);
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(report_.reserveNotes(100));
    note(100);
  }
  report_.note("key_1", "again");
  const Outcome outcome = sealed();
  EXPECT_THAT(outcome, AllOf(Passed(), Reports("key_1", "again"), Reports("keys_lost", "")));
  for (const std::string& key : keys_) EXPECT_NE(outcome[key], "") << key;
}

TEST_F(Reporting, OneTooManyFailsTheRun) {
  note(Report::kUsualNotes + 1);
  EXPECT_THAT(sealed(), AllOf(Failed(ENOMEM, "key_48"), Reports("key_47", "1"), Reports("keys_lost", "1")));
}

TEST_F(Reporting, ARunThatHasFailedAlreadyCountsThem) {
  report_.conclude(fail(EIO, "the cause"));
  note(Report::kUsualNotes + 2);
  EXPECT_THAT(sealed(), AllOf(Failed(EIO, "the cause"), Reports("keys_lost", "2")));
}

TEST_F(Reporting, ALateEventIsAddedOnceToTheFirstFailure) {
  const u32 fatal = bitOf(KP_EVENT_DEVICE_FATAL);
  report_.conclude(fail(EIO, "a post was refused"));
  for (int twice = 0; twice < 2; ++twice) report_.conclude(eventRaised(fatal), fatal);
  EXPECT_THAT(sealed(), Reports("reason", "a post was refused; the device raised \"device fatal error\""));
}

}  // namespace
}  // namespace krping::test
