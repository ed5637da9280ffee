#include "control/collector.hpp"

#include "base/log.hpp"

namespace space::control {
namespace {

constexpr Duration kThoroughInterval = 10min;
constexpr Duration kRetryPause = 10s;
constexpr Duration kEndedRetention = 7 * 24h;

}  // namespace

void Collector::wake() {
  woken_ = true;
  wakes_.notify_all();
}

Task<> Collector::run() {
  const Bus::Subscription garbage =
      bus_.listen(Topic::snapshots, [this](std::string_view) { wake(); });
  for (Time thorough_at;;) {
    woken_ = false;
    const Time start = now();
    const bool thoroughly = start >= thorough_at;
    if (thoroughly) thorough_at = start + kThoroughInterval;
    Time next = start + kRetryPause;
    try {
      next = co_await collect(thoroughly);
    } catch (...) {
      if (Error::from().code() == Code::cancelled) throw;
      log::warn("cannot collect what has expired: ", Error::from().what());
    }
    // However much there is to look through, it takes a small share of the time.
    co_await sleep_for(std::clamp<Duration>(4 * (now() - start), 250ms, 1min));
    co_await finishes_within(std::min(next, thorough_at) - now(),
                             wakes_.until([this] { return woken_; }));
  }
}

// Returns when there will next be something to collect.
Task<Time> Collector::collect(bool thoroughly) {
  std::optional<Time> next;
  const size_t dropped = co_await store_.write([&](store::Records& records) {
    const Time time = now();
    if (thoroughly) records.purge(time, time - kEndedRetention);
    next = records.next_snapshot_expiry(time);
    return records.drop_spent_snapshots(time);
  });
  archive_has_garbage_ |= thoroughly || dropped > 0;
  archive_has_garbage_ = !co_await fleet_.collect(node::Garbage::snapshots, archive_has_garbage_);
  co_return archive_has_garbage_ ? now() : next.value_or(Time::max());
}

}  // namespace space::control
