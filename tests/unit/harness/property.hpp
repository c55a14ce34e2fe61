// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// RapidCheck with a fixed seed, so that a failure is never luck.
#pragma once

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "krping/base/types.hpp"

namespace krping::test {

template <class Property>
void expectAlways(Property property, int tries = 1000) {
  const rc::detail::TestParams params{.seed = 7174, .maxSuccess = tries};
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

inline u64 below(u64 bound) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<u64>(0, bound)); }

}  // namespace krping::test
