#pragma once

#include "base/async.hpp"

namespace space::guest {

// Counts the time for which the sandbox has run, and not the time that it has spent paused or
// suspended. The engines' own clocks disagree about that.
class AwakeClock {
 public:
  explicit AwakeClock(TaskGroup& tasks) : tasks_(tasks) {}

  // The guest is about to be frozen. If no `start` follows, as when the server dies before the
  // freeze, the clock starts by itself after a while.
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
