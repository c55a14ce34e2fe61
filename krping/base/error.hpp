// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A failure as a value: an errno, and the sentence that explains it.
//
//   if (got != wanted) return fail(EIO, "READ moved {} bytes, not {}", got, wanted);
//   Memory* sink = TRY(endpoint.allocate(spec));
//
// An Error allocates nothing and is formatted only when somebody records it. It does not copy strings, so
// they are literals or belong to something that lives until then.
#pragma once

#include <cerrno>
#include <expected>
#include <utility>

#include "krping/base/symptom.hpp"
#include "krping/base/text.hpp"

namespace krping {

enum class Verdict : u8 { pass, fail, skip, stopped };

class Error {
 public:
  static constexpr size_t kMaxArguments = 6;

  Error(Verdict verdict, int code, const char* format, std::span<const Argument> arguments);

  // By who made it: fail(), unsupported() or stopped(). No errno makes a failure anything else.
  Verdict verdict() const { return verdict_; }
  int code() const { return code_; }  // positive
  void describe(TextWriter& out) const;

  // Unless one was given, it follows from the errno.
  Symptom symptom() const { return symptom_; }
  Error showing(Symptom symptom) const {
    Error copy = *this;
    copy.symptom_ = symptom;
    return copy;
  }

  // A secondary failure, such as a flush, may have its cause at the other end.
  bool isSecondary() const { return secondary_; }
  Error asSecondary() const {
    Error copy = *this;
    copy.secondary_ = true;
    return copy;
  }
  // What would have been a skip, had it come before the test.
  Error asFailure() const {
    Error failure = *this;
    failure.verdict_ = Verdict::fail;
    failure.code_ = EIO;
    return failure;
  }

 private:
  // Arguments are stored without their padding: every Result on a kernel stack pays for this size.
  const char* format_;
  std::array<u64, kMaxArguments> values_{};
  std::array<u16, kMaxArguments> kinds_{};
  u16 code_;
  Symptom symptom_;
  Verdict verdict_ : 2;
  bool secondary_ : 1 = false;
};

template <class T>
class [[nodiscard]] Result : public std::expected<T, Error> {
 public:
  using std::expected<T, Error>::expected;
};

using Status = Result<void>;
using Failure = std::unexpected<Error>;

template <class... Args>
  requires(sizeof...(Args) <= Error::kMaxArguments)
[[gnu::cold, gnu::noinline]] Failure fail(int code, Format<sizeof...(Args)> format, Args... args) {
  const std::array<Argument, sizeof...(Args)> arguments{Argument(args)...};
  return Failure(std::in_place, Verdict::fail, code, format.text, arguments);
}

// A fault of the device: EIO.
template <class... Args>
  requires(sizeof...(Args) <= Error::kMaxArguments)
[[gnu::cold, gnu::noinline]] Failure fail(Symptom symptom, Format<sizeof...(Args)> format, Args... args) {
  const std::array<Argument, sizeof...(Args)> arguments{Argument(args)...};
  return Failure(Error(Verdict::fail, EIO, format.text, arguments).showing(symptom));
}

// A skip. Only planning gives one, from what the device, the backend or the peer says that it can do.
template <class... Args>
  requires(sizeof...(Args) <= Error::kMaxArguments)
[[gnu::cold, gnu::noinline]] Failure unsupported(Format<sizeof...(Args)> format, Args... args) {
  const std::array<Argument, sizeof...(Args)> arguments{Argument(args)...};
  return Failure(std::in_place, Verdict::skip, EOPNOTSUPP, format.text, arguments);
}

Failure stopped();

inline Verdict verdictOf(const Status& status) { return status ? Verdict::pass : status.error().verdict(); }
inline bool isStop(const Status& status) { return verdictOf(status) == Verdict::stopped; }
inline bool isSecondary(const Status& status) { return !status && status.error().isSecondary(); }
inline bool isCause(const Status& status) { return !status && !isSecondary(status) && !isStop(status); }

inline Failure secondary(const Failure& failure) { return Failure(failure.error().asSecondary()); }

inline Failure showing(Symptom symptom, const Failure& failure) {
  return Failure(failure.error().showing(symptom));
}

bool isShortage(int code);

// The documented errno for a backend call's result.
int documentedErrno(int result);
// Turns a backend call's result into a failure that names the verb, under one of the documented errnos.
Status checkCall(int result, const char* verb);

}  // namespace krping

// Yields the expression's value, or returns its Error from the enclosing function.
#define TRY(...)                               \
  ({                                           \
    auto&& tried = (__VA_ARGS__);              \
    if (!tried) [[unlikely]]                   \
      return ::krping::Failure(tried.error()); \
    *std::move(tried);                         \
  })
