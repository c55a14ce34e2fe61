// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "krping/base/error.hpp"

#include <algorithm>
#include <bit>

namespace krping {
namespace {

constexpr u16 kLongestString = 0x7fff;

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
  const int code = documentedErrno(result);
  const Failure failure = fail(code, "{} returned {} ({})", verb, errnoName(-result), result);
  return code == EIO ? showing(Symptom::callFailed, failure) : failure;
}

}  // namespace krping
