#pragma once

#include <functional>

#include "base/async.hpp"

namespace space {

// Tidying that is done in the background: soon after it is asked for, and now and then anyway.
class PeriodicTask {
 public:
  static constexpr Duration kUsualInterval = 10min;

  void wake() {
    is_due_ = true;
    woken_.notify_all();
  }

  // For the work itself to call, when it knows that there will be more by then.
  void repeat_by(Time time) { next_ = std::min(next_, time); }

  // Does `work` at once, and from then on. One that fails is logged as `name`, and tried again
  // soon.
  Task<> run(const char* name, std::function<Task<>()> work);

 private:
  bool is_due_ = false;
  Time next_;
  Notifier woken_;
};

}  // namespace space
