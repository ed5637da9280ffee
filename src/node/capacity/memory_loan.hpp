#pragma once

#include "base/async.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// A temporary increase of a machine's cgroup memory limit, which its engine needs to save or
// restore a large state. The engine frees its heap only gradually afterwards, so the limit is
// lowered in steps.
class MemoryLoan {
 public:
  // The usual limit has this much headroom, so a smaller need requires no loan.
  static constexpr int64_t kNegligibleBytes = 128 * kMiB;

  // The cgroup's limit may be raised already, which counts as an open loan. Blocks.
  MemoryLoan(runtime::Cgroup cgroup, int64_t usual_limit)
      : cgroup_(std::move(cgroup)),
        usual_limit_(usual_limit),
        is_open_(cgroup_.memory_limit() - usual_limit > kNegligibleBytes) {}

  int64_t usual_limit() const { return usual_limit_; }
  // Raises the limit, so that the engine can allocate `extra_bytes` more.
  Task<> extend(int64_t extra_bytes);
  // Runs until it is cancelled. While there is a loan and `is_in_use` returns false, it
  // periodically lowers the limit by what the engine has freed.
  Task<> recall(std::function<bool()> is_in_use);

 private:
  runtime::Cgroup cgroup_;
  int64_t usual_limit_;
  bool is_open_;
  Notifier extended_;
  Semaphore changing_{1};
};

}  // namespace space::node
