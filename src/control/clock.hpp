#pragma once

#include "base/async.hpp"

namespace space::control {

// The source of time for sandboxes, operations and their deadlines. Tests replace it with a clock
// that they advance by hand.
class Clock {
 public:
  virtual ~Clock() = default;

  // May be called from any thread, because transactions run off the event loop.
  virtual Time now() const = 0;
  virtual Task<> sleep_until(Time time) = 0;

  Task<> sleep_for(Duration duration) { return sleep_until(now() + duration); }
};

// Returns the host's own clock.
Clock& real_clock();

}  // namespace space::control
