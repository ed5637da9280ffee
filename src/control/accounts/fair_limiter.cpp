#include "control/accounts/fair_limiter.hpp"

#include "base/defer.hpp"

namespace space::control {

Task<> FairLimiter::run(std::string caller, Task<> work) {
  constexpr size_t kShares = 4;
  ++taken_;
  const size_t theirs = ++taken_by_[caller];
  const Defer leave{[&] {
    --taken_;
    if (--taken_by_[caller] == 0) taken_by_.erase(caller);
  }};
  if (theirs > places_each_ || taken_ > kShares * places_each_)
    throw Error(Code::unavailable, "too many ", what_, " at once: try again");
  const Semaphore::Permit permit = co_await running_.acquire();
  co_await std::move(work);
}

}  // namespace space::control
