#pragma once

#include "base/async.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::worker {

// Memory beyond a machine's usual limit, which its engine needs to save or restore a large state.
// The engine frees its heap only gradually afterwards, so the limit follows it down.
class MemoryLoan {
 public:
  explicit MemoryLoan(runtime::Cgroup cgroup) : cgroup_(std::move(cgroup)) {}

  // For a limit that was raised when the cgroup was made.
  void note(int64_t usual_limit, int64_t extra_bytes);
  Task<> extend(int64_t usual_limit, int64_t extra_bytes);
  // Takes back what the engine has freed, whenever there is a loan and `is_in_use` is false.
  Task<> recall(std::function<bool()> is_in_use);

 private:
  runtime::Cgroup cgroup_;
  std::optional<int64_t> usual_limit_;  // Set while there is a loan.
  Notifier extended_;
  Semaphore changing_{1};
};

}  // namespace space::worker
