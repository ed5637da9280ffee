#pragma once

#include <map>

#include "base/async.hpp"

namespace space::control {

// Limits expensive work that unauthenticated clients can ask for, such as password hashing. At most
// `max_running` jobs run at once, and the rest queue. One caller can hold only a quarter of all the
// places, running or queued, and so cannot shut out the others.
class FairLimiter {
 public:
  FairLimiter(std::string_view what, size_t max_running, size_t max_per_caller)
      : what_(what), max_per_caller_(max_per_caller), running_(max_running) {}

  // Runs `work` when its turn comes. Throws Code::unavailable if the queue, or this caller's share
  // of it, is full.
  Task<> run(std::string caller, Task<> work);

 private:
  std::string what_;
  size_t max_per_caller_;
  size_t admitted_ = 0;
  std::map<std::string, size_t> admitted_by_caller_;
  Semaphore running_;
};

}  // namespace space::control
