#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace baton {

template <class Signature>
class Function;

/// Like C++23's `std::move_only_function`: holds callables that cannot be copied.
template <class R, class... Args>
class Function<R(Args...)> {
 public:
  Function() = default;

  template <class F>
    requires(!std::is_same_v<F, Function> && std::is_invocable_r_v<R, F&, Args...>)
  Function(F callable) : target_(std::make_unique<Holder<F>>(std::move(callable))) {}

  explicit operator bool() const noexcept { return target_ != nullptr; }
  R operator()(Args... args) const { return target_->call(std::forward<Args>(args)...); }

 private:
  struct Target {
    virtual ~Target() = default;
    virtual R call(Args&&... args) = 0;
  };

  template <class F>
  struct Holder final : Target {
    explicit Holder(F&& held) : callable(std::move(held)) {}
    R call(Args&&... args) override { return static_cast<R>(callable(std::forward<Args>(args)...)); }
    F callable;
  };

  std::unique_ptr<Target> target_;
};

}  // namespace baton
