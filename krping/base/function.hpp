// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A borrowed callable, in place of std::function, which allocates.
#pragma once

namespace krping {

template <class Signature>
class FunctionRef;

template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  FunctionRef() = default;

  // For a parameter: the callable must outlive this.
  template <class Callable>
  FunctionRef(const Callable& callable)
      : target_(const_cast<Callable*>(&callable)),
        call_([](void* target, Args... args) -> R { return (*static_cast<Callable*>(target))(args...); }) {}

  // For keeping: FunctionRef<...>::to<&Ping::onSent>(this).
  template <auto method, class Owner>
  static FunctionRef to(Owner* owner) {
    FunctionRef bound;
    bound.target_ = owner;
    bound.call_ = [](void* target, Args... args) -> R {
      return (static_cast<Owner*>(target)->*method)(args...);
    };
    return bound;
  }

  explicit operator bool() const { return target_ != nullptr; }
  R operator()(Args... args) const { return call_(target_, args...); }

 private:
  void* target_ = nullptr;
  R (*call_)(void*, Args...) = nullptr;
};

using Condition = FunctionRef<bool()>;

}  // namespace krping
