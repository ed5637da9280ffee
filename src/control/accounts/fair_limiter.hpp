#pragma once

#include <map>

#include "base/async.hpp"

namespace space::control {

// The queue for costly work that needs no credential. One caller can take only a quarter of its
// places, and so cannot shut out the others.
class FairLimiter {
 public:
  FairLimiter(std::string_view what, size_t max_running, size_t max_per_caller)
      : what_(what), max_per_caller_(max_per_caller), running_(max_running) {}

  // Throws Code::unavailable if there is no place for this caller.
  Task<> run(std::string caller, Task<> work);

 private:
  std::string what_;
  size_t max_per_caller_;
  size_t admitted_ = 0;
  std::map<std::string, size_t> admitted_by_caller_;
  Semaphore running_;
};

}  // namespace space::control
