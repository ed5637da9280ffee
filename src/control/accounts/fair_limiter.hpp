#pragma once

#include <map>

#include "base/async.hpp"

namespace space::control {

// The queue for costly work that needs no credential. One caller can take only a quarter of its
// places, and so cannot shut out the others.
class FairLimiter {
 public:
  FairLimiter(std::string_view what, size_t at_once, size_t places_each)
      : what_(what), places_each_(places_each), running_(at_once) {}

  // Throws Code::unavailable if there is no place for this caller.
  Task<> run(std::string caller, Task<> work);

 private:
  std::string what_;
  size_t places_each_;
  size_t taken_ = 0;
  std::map<std::string, size_t> taken_by_;
  Semaphore running_;
};

}  // namespace space::control
