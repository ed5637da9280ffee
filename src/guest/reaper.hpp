#pragma once

#include <map>

#include "base/signals.hpp"

namespace space::guest {

// PID 1's duty: collects every child that ends, our own and the orphans alike.
class Reaper {
 public:
  Task<> run();
  // Call this before the next await after starting `pid`. `ended` gets its wait status.
  void watch(pid_t pid, std::function<void(int)> ended) { watched_[pid] = std::move(ended); }

 private:
  Signals signals_{SIGCHLD};
  std::map<pid_t, std::function<void(int)>> watched_;
};

}  // namespace space::guest
