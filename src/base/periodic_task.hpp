#pragma once

#include <functional>

#include "base/async.hpp"

namespace space {

// Runs background work, such as garbage collection, at a regular interval and soon after each call
// to `wake`.
class PeriodicTask {
 public:
  static constexpr Duration kDefaultInterval = 10min;

  void wake() {
    is_due_ = true;
    woken_.notify_all();
  }

  // Makes the next run start no later than `time`, except that runs are always at least 250 ms
  // apart. Call this from the work itself.
  void repeat_by(Time time) { next_ = std::min(next_, time); }

  // Runs `work` at once and then repeatedly, until cancelled. A failure is logged under `name`, and
  // the work is retried after 10 seconds.
  Task<> run(const char* name, std::function<Task<>()> work);

 private:
  bool is_due_ = false;
  Time next_;
  Notifier woken_;
};

}  // namespace space
