// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One line of an expectations file: see Documentation/expectations.md.
//
//   rxe 6.1-6.12 invalidate.*_other_domain accepted xfail "PDs are not compared"
#pragma once

#include "krping/base/error.hpp"
#include "krping/base/function.hpp"

namespace krping::expect {

enum class Action : u8 { xfail, flaky, skip, pass, suspect };

// Where a test runs.
struct Platform {
  std::string_view driver;
  std::string_view kernel;  // its release, as uname has it
  bool userSpace = false;
};

// Its text belongs to the file.
struct Row {
  bool appliesTo(const Platform& platform) const;
  bool covers(Symptom symptom) const { return (symptoms >> static_cast<u8>(symptom) & 1) != 0; }

  std::string_view drivers;
  bool inKernel = true;
  bool inUserSpace = true;
  u64 oldestKernel = 0;
  u64 newestKernel = ~u64{0};
  std::string_view cases;
  u64 symptoms = 0;
  Action action = Action::xfail;
  std::string_view reason;
};

// The first bad row ends it, with an Error that starts "line N: " and quotes the text.
Status forEachRow(std::string_view text, FunctionRef<void(const Row&)> visit);
inline Status checkRows(std::string_view text) {
  return forEachRow(text, [](const Row&) {});
}

}  // namespace krping::expect
