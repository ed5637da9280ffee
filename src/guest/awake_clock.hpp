#pragma once

#include "base/async.hpp"

namespace space::guest {

// A clock that counts only while the sandbox runs, and not while it is paused or suspended. The
// guest's system clocks cannot be used for this, because engines differ in whether they count that
// time.
class AwakeClock {
 public:
  explicit AwakeClock(TaskGroup& tasks) : tasks_(tasks) {}

  // Stops the clock, just before the guest is paused. If `start` is never called, for example
  // because the server died before pausing the guest, the clock restarts by itself after a while.
  void stop();
  void start();
  Task<> sleep_for(Duration duration);

 private:
  using Instant = std::chrono::steady_clock::time_point;

  Instant read() const;
  Task<> start_unless_frozen(Instant stop);

  TaskGroup& tasks_;
  std::optional<Instant> stopped_at_;
  Instant::duration time_stopped_{};
  Notifier started_;
};

}  // namespace space::guest
