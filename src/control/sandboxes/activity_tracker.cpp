#include "control/sandboxes/activity_tracker.hpp"

#include "base/log.hpp"

namespace space::control {

void ActivityTracker::note(const SandboxId& id, Use use) {
  if (use == Use::inspection) return;
  unwritten_[id].note(use, clock_.now());
  noted_.notify_all();
}

ActivityTracker::Hold ActivityTracker::hold(const SandboxId& id, Use use) {
  if (use == Use::inspection) return {};
  note(id, use);
  ++holds_[id];
  return make_shared_guard([this, id, use] {
    if (--holds_[id] == 0) holds_.erase(id);
    note(id, use);
  });
}

ActivityTimes ActivityTracker::latest(const SandboxId& id) const {
  const auto found = unwritten_.find(id);
  ActivityTimes clocks = found == unwritten_.end() ? ActivityTimes{} : found->second;
  if (holds_.contains(id)) clocks.note(Use::command, clock_.now());
  return clocks;
}

Task<> ActivityTracker::run() {
  // A sandbox with a Hold is written this often, so that it does not look idle after a server
  // crash.
  constexpr Duration kHoldInterval = 30s;
  for (Time renewed = now();;) {
    co_await finishes_within(kHoldInterval, noted_.until([this] { return !unwritten_.empty(); }));
    co_await sleep_for(1s);
    if (now() - renewed > kHoldInterval) {
      renewed = now();
      for (const auto& [id, count] : holds_) note(id, Use::access);
    }
    co_await flush();
  }
}

Task<> ActivityTracker::flush() {
  if (unwritten_.empty()) co_return;
  const std::map<SandboxId, ActivityTimes> batch = unwritten_;
  try {
    co_await store_.write([&](store::Records& records) {
      for (const auto& [id, clocks] : batch) {
        std::optional<Sandbox> sandbox = records.sandboxes.find(id);
        if (!sandbox) continue;
        sandbox->clocks.merge(clocks);
        records.sandboxes.save(*sandbox);
      }
    });
  } catch (const Error& error) {
    log::warn("cannot record activity: ", error.what());
    co_return;
  }
  for (const auto& [id, clocks] : batch) {
    if (const auto found = unwritten_.find(id);
        found != unwritten_.end() && found->second.access == clocks.access)
      unwritten_.erase(found);
  }
}

}  // namespace space::control
