#include "guest/awake_clock.hpp"

namespace space::guest {

using std::chrono::steady_clock;

void AwakeClock::stop() {
  start();
  stopped_at_ = steady_clock::now();
  tasks_.spawn("clock", start_unless_frozen(*stopped_at_));
}

void AwakeClock::start() {
  if (stopped_at_) time_stopped_ += steady_clock::now() - *stopped_at_;
  stopped_at_.reset();
  started_.notify_all();
}

AwakeClock::Instant AwakeClock::read() const {
  return stopped_at_.value_or(steady_clock::now()) - time_stopped_;
}

// Restarts the clock if it is still stopped after the guest has run for `kSeconds`. This counts
// many short sleeps, because on some engines the system clock jumps over the paused time, which
// would end one long sleep as soon as the guest resumes.
Task<> AwakeClock::start_unless_frozen(Instant stop) {
  constexpr int kSeconds = 30;
  for (int second = 0; second < kSeconds && stopped_at_ == stop; ++second)
    co_await space::sleep_for(1s);
  if (stopped_at_ == stop) start();
}

Task<> AwakeClock::sleep_for(Duration duration) {
  const Instant start = read();
  for (;;) {
    const Duration left = duration - std::chrono::floor<Duration>(read() - start);
    if (left <= 0s) co_return;
    Task<> waiting = stopped_at_ ? started_.wait() : space::sleep_for(left);
    co_await std::move(waiting);
  }
}

}  // namespace space::guest
