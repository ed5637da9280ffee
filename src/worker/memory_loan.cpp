#include "worker/memory_loan.hpp"

#include "base/log.hpp"

namespace space::worker {
namespace {

constexpr int64_t kNegligibleLoanBytes = 128 * kMiB;

}  // namespace

void MemoryLoan::note(int64_t usual_limit, int64_t extra_bytes) {
  if (extra_bytes > kNegligibleLoanBytes) usual_limit_ = usual_limit;
  extended_.notify_all();
}

Task<> MemoryLoan::extend(int64_t usual_limit, int64_t extra_bytes) {
  const Semaphore::Permit turn = co_await changing_.acquire();
  co_await offload([&] {
    // What an earlier save has left on the heap may not have been collected yet.
    cgroup_.limit_memory_and_swap(usual_limit + cgroup_.anonymous_bytes() + extra_bytes);
  });
  usual_limit_ = usual_limit;
  extended_.notify_all();
}

Task<> MemoryLoan::recall(std::function<bool()> is_in_use) {
  constexpr Duration kInterval = 5s;
  for (;;) {
    co_await extended_.until([this] { return usual_limit_.has_value(); });
    co_await sleep_for(kInterval);
    const Semaphore::Permit turn = co_await changing_.acquire();
    if (is_in_use()) continue;
    const int64_t usual = usual_limit_.value();
    const bool is_repaid = co_await offload([&] {
      try {
        const int64_t heap = cgroup_.anonymous_bytes();
        const int64_t owed = heap > kNegligibleLoanBytes ? heap : 0;
        if (usual + owed < cgroup_.memory_limit()) cgroup_.limit_memory_and_swap(usual + owed);
        return owed == 0;
      } catch (const Error& error) {
        log::warn("cannot lower a sandbox's memory limit yet: ", error.what());
        return false;
      }
    });
    if (is_repaid) usual_limit_.reset();
  }
}

}  // namespace space::worker
