#include "control/accounts/fair_limiter.hpp"

#include "base/defer.hpp"

namespace space::control {

Task<> FairLimiter::run(std::string caller, Task<> work) {
  constexpr size_t kShares = 4;
  ++admitted_;
  const size_t of_caller = ++admitted_by_caller_[caller];
  const Defer leave{[&] {
    --admitted_;
    if (--admitted_by_caller_[caller] == 0) admitted_by_caller_.erase(caller);
  }};
  if (of_caller > max_per_caller_ || admitted_ > kShares * max_per_caller_)
    throw Error(Code::unavailable, "too many ", what_, " at once: try again");
  const Semaphore::Permit permit = co_await running_.acquire();
  co_await std::move(work);
}

}  // namespace space::control
