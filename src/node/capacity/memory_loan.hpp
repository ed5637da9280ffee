#pragma once

#include "base/async.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// Memory beyond a machine's usual limit, which its engine needs to save or restore a large state.
// The engine frees its heap only gradually afterwards, so the limit follows it down.
class MemoryLoan {
 public:
  // The usual limit has room for this much.
  static constexpr int64_t kNegligibleBytes = 128 * kMiB;

  // The cgroup may be past its usual limit already. Blocks.
  MemoryLoan(runtime::Cgroup cgroup, int64_t usual_limit)
      : cgroup_(std::move(cgroup)),
        usual_limit_(usual_limit),
        is_open_(cgroup_.memory_limit() - usual_limit > kNegligibleBytes) {}

  int64_t usual_limit() const { return usual_limit_; }
  Task<> extend(int64_t extra_bytes);
  // Takes back what the engine has freed, whenever there is a loan and `is_in_use` is false.
  Task<> recall(std::function<bool()> is_in_use);

 private:
  runtime::Cgroup cgroup_;
  int64_t usual_limit_;
  bool is_open_;
  Notifier extended_;
  Semaphore changing_{1};
};

}  // namespace space::node
