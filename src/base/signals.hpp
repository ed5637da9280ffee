#pragma once

#include <csignal>
#include <initializer_list>

#include "base/stream.hpp"

namespace space {

// Receives signals as events. Make it before any thread starts, since threads inherit the mask.
class Signals {
 public:
  Signals(std::initializer_list<int> numbers);

  Task<int> next();

 private:
  Stream stream_;
};

// Cancels `work` and throws Cancelled if one of the signals comes first.
Task<> interruptible(Signals& signals, Task<> work);

}  // namespace space
