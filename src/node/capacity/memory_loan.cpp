#include "node/capacity/memory_loan.hpp"

#include "base/log.hpp"

namespace space::node {

Task<> MemoryLoan::extend(int64_t extra_bytes) {
  const Semaphore::Permit turn = co_await changing_.acquire();
  co_await offload([&] {
    // Add the engine's current heap, which may still hold garbage from an earlier save.
    cgroup_.limit_memory_and_swap(usual_limit_ + cgroup_.anonymous_bytes() + extra_bytes);
  });
  is_open_ = true;
  extended_.notify_all();
}

Task<> MemoryLoan::recall(std::function<bool()> is_in_use) {
  constexpr Duration kInterval = 5s;
  for (;;) {
    co_await extended_.until([this] { return is_open_; });
    co_await sleep_for(kInterval);
    const Semaphore::Permit turn = co_await changing_.acquire();
    if (is_in_use()) continue;
    const bool is_repaid = co_await offload([&] {
      try {
        const int64_t heap = cgroup_.anonymous_bytes();
        const int64_t owed = heap > kNegligibleBytes ? heap : 0;
        if (usual_limit_ + owed < cgroup_.memory_limit())
          cgroup_.limit_memory_and_swap(usual_limit_ + owed);
        return owed == 0;
      } catch (const Error& error) {
        log::warn("cannot lower a sandbox's memory limit yet: ", error.what());
        return false;
      }
    });
    is_open_ = !is_repaid;
  }
}

}  // namespace space::node
