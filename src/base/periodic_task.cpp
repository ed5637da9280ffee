#include "base/periodic_task.hpp"

#include "base/log.hpp"

namespace space {

Task<> PeriodicTask::run(const char* name, std::function<Task<>()> work) {
  for (;;) {
    is_due_ = false;
    next_ = now() + kDefaultInterval;
    try {
      co_await work();
    } catch (...) {
      log::warn(name, ": ", Error::from_unless_cancelled().what());
      repeat_by(now() + 10s);
    }
    co_await sleep_for(250ms);
    co_await finishes_within(next_ - now(), woken_.until([this] { return is_due_; }));
  }
}

}  // namespace space
