#include "control/reconcile/snapshot_collector.hpp"

namespace space::control {

Task<> SnapshotCollector::run() {
  const Bus::Subscription garbage =
      bus_.listen(Topic::snapshots, [this](std::string_view) { task_.wake(); });
  co_await task_.run("collecting what has expired", [this] { return collect(); });
}

Task<> SnapshotCollector::collect() {
  constexpr Duration kEndedRetention = 7 * 24h;
  const Time start = now();
  const bool is_full_pass = start >= next_full_pass_;
  if (is_full_pass) next_full_pass_ = start + PeriodicTask::kDefaultInterval;
  std::optional<Time> expiry;
  const size_t dropped = co_await store_.write([&](store::Records& records) {
    const Time time = now();
    if (is_full_pass) records.purge(time, time - kEndedRetention);
    expiry = records.snapshots.next_expiry(time);
    return records.snapshots.remove_expired(time);
  });
  remote_has_garbage_ |= is_full_pass || dropped > 0;
  remote_has_garbage_ = !co_await fleet_.collect(remote_has_garbage_);
  task_.repeat_by(remote_has_garbage_ ? now()
                                      : std::min(expiry.value_or(Time::max()), next_full_pass_));
  // Sleep four times as long as the pass took, up to a minute, so that collection takes only a
  // small share of the time however much there is to scan.
  co_await sleep_for(std::min<Duration>(4 * (now() - start), 1min));
}

}  // namespace space::control
