// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/conform/catalogue.hpp"

#include "krping/conform/suite.hpp"

namespace krping::conform {
namespace {

// What all else relies on comes first, so that the first failure is near its cause.
constexpr const Family* kFamilies[] = {
    &kBasic,
    &kFields,
    &kQueries,
    &kData,
    &kLists,
    &kAtomicOperations,
    &kCompletions,
    &kOrdering,
    &kPages,
    &kRegistration,
    &kEndurance,
    &kKeys,
    &kInvalidation,
    &kAccessFlags,
    &kBounds,
    &kReceiverNotReady,
    &kSharedQueue,
    &kCq,
    &kQp,
    &kAttributes,
    &kStates,
    &kUc,
    &kUd,
    &kAh,
    &kMulticast,
    &kErrors,
    &kCombined,
    &kMwType1,
    &kMwType2,
    &kCm,
    &kConsumers,
    &kPosting,
    &kLimits,
    &kCounters,
    &kLeaks,
    // What these look for shows as a stall, and a few of those end the run.
    &kTimers,
    &kRetries,
    &kRawCq,
    &kEvents,
};

Status visitOne(const Family& family, const Case& testCase, u16 use,
                FunctionRef<Status(const Entry&)> visit) {
  FixedText<kNameSize> name;
  name.append(family.name);
  if (*testCase.name != '\0') name.print(".{}", testCase.name);
  if (use != 0) name.print(".{}", useOf(use).name());
  return visit({name.view(), family, testCase, use});
}

}  // namespace

Status forEachEntry(FunctionRef<Status(const Entry&)> visit) {
  for (const Family* family : kFamilies) {
    for (const Case& testCase : family->cases) {
      if (testCase.uses == 0) TRY(visitOne(*family, testCase, 0, visit));
      for (u16 use = 1; use != 0; use *= 2)
        if ((testCase.uses & use) != 0) TRY(visitOne(*family, testCase, use, visit));
    }
  }
  return {};
}

}  // namespace krping::conform

void krping::forEachConformanceCase(FunctionRef<void(std::string_view name)> visit) {
  std::ignore = conform::forEachEntry([&](const conform::Entry& entry) {
    visit(entry.name);
    return Status();
  });
}
