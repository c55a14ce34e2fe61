// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/error.hpp"

#include <krping/memlock.h>

#include <algorithm>
#include <bit>

namespace krping {
namespace {

constexpr u16 kLongestString = 0x7fff;

// Only of a registration is it known how much it wanted. An adapter's queues are locked too.
Status blameMemlock(int result, const char* verb) {
  constexpr const char* kCure =
      "raise it, as with `ulimit -l unlimited`, memlock in /etc/security/limits.conf or systemd's "
      "LimitMEMLOCK";
  kp_memlock memlock{};
  if ((result != -ENOMEM && result != -EPERM) || !kp_memlock_query(&memlock)) return {};
  const u64 need = memlock.pinned + memlock.refused;
  if (need > memlock.limit)
    return fail(
        -result,
        "{} returned {} ({}): the run needs at least {} KiB of locked memory, and the limit is {} KiB: {}",
        verb, errnoName(-result), result, need / kKiB, memlock.limit / kKiB, kCure);
  if (memlock.refused != 0 || (result == -EPERM && memlock.limit != 0)) return {};
  return fail(-result,
              "{} returned {} ({}), with {} KiB of memory locked and a limit of {} KiB: if that is why, {}",
              verb, errnoName(-result), result, need / kKiB, memlock.limit / kKiB, kCure);
}

}  // namespace

Error::Error(Verdict verdict, int code, const char* format, std::span<const Argument> arguments)
    : format_(format), code_(static_cast<u16>(code)), symptom_(symptomOfErrno(code)), verdict_(verdict) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    const bool isString = argument.isString();
    values_[i] = isString ? std::bit_cast<u64>(argument.text_) : argument.number_;
    kinds_[i] = static_cast<u16>(isString ? std::min<u32>(argument.kind_, kLongestString) : argument.kind_);
  }
}

void Error::describe(TextWriter& out) const {
  std::array<Argument, kMaxArguments> arguments;
  for (size_t i = 0; i < kMaxArguments; ++i) {
    if (kinds_[i] <= kLongestString)
      arguments[i] = std::string_view(std::bit_cast<const char*>(values_[i]), kinds_[i]);
    else if (kinds_[i] == static_cast<u16>(Argument::kSigned))
      arguments[i] = static_cast<std::int64_t>(values_[i]);
    else if (kinds_[i] == static_cast<u16>(Argument::kErrno))
      arguments[i] = errnoName(static_cast<int>(values_[i]));
    else
      arguments[i] = values_[i];
  }
  out.printList(format_, arguments);
}

Failure stopped() { return Failure(Error(Verdict::stopped, EINTR, "stopped by the user", {})); }

// A soft device that cannot allocate a socket says ENFILE or ENOBUFS.
bool isShortage(int code) { return code == ENOMEM || code == ENOBUFS || code == ENFILE || code == EMFILE; }

int documentedErrno(int result) {
  const int code = isShortage(-result) ? ENOMEM : -result;
  switch (code) {
    case ENOMEM:
    case ENODEV:
    case EPERM:
    case EADDRINUSE:
    case EADDRNOTAVAIL:
    case EHOSTUNREACH:
    case ECONNREFUSED:
    case ECONNRESET:
    case ETIMEDOUT: return code;
    case ENETUNREACH:
    case ENETDOWN: return EHOSTUNREACH;
    default: return EIO;  // a driver's EINVAL must not read as a bad command, nor its EOPNOTSUPP as a skip
  }
}

Status checkCall(int result, const char* verb) {
  if (result >= 0) return {};
  TRY(blameMemlock(result, verb));
  const int code = documentedErrno(result);
  const Failure failure = fail(code, "{} returned {} ({})", verb, errnoName(-result), result);
  return code == EIO ? showing(Symptom::callFailed, failure) : failure;
}

}  // namespace krping
