#pragma once

#include <csignal>
#include <initializer_list>

#include "base/stream.hpp"

namespace space {

// Blocks the given signals and receives them on the event loop, through a signalfd. Create it
// before any other thread starts, because threads inherit the signal mask. Only the threads of
// `run_blocking` may be older.
class Signals {
 public:
  Signals(std::initializer_list<int> numbers);

  Task<int> next();

 private:
  Stream stream_;
};

// Runs `work`. If one of the signals arrives first, cancels `work` and throws Cancelled.
Task<> interruptible(Signals& signals, Task<> work);

}  // namespace space
