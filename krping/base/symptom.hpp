// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How a failure shows, as a code that does not change with the wording of its reason.
#pragma once

#include <optional>
#include <string_view>

#include "krping/base/types.hpp"

namespace krping {

// The values travel on the wire. Documentation/expectations.md says what each means.
enum class Symptom : u8 {
  other,
  accepted,
  postRefused,
  callFailed,
  data,
  timeout,
  byteLen,
  opcode,
  flags,
  order,
  extraCompletion,
  mapping,
  event,
  disconnected,
  protocol,
  noMemory,
  warning,
  passed,
  // From here on, a completion's status.
  statusBase = 32,
  limit = 64,
};

Symptom symptomOfErrno(int code);
// Of a completion that should have had another status.
Symptom symptomOfStatus(u32 status);
// Null for a value that has no meaning in this release.
const char* nameOf(Symptom symptom);
std::optional<Symptom> findSymptom(std::string_view name);

}  // namespace krping
