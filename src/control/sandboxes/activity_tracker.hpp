#pragma once

#include "base/guard.hpp"
#include "control/clock.hpp"
#include "store/store.hpp"

namespace space::control {

// When each sandbox was last used. Uses are noted in memory, off their requests' paths, and written
// together a second later.
class ActivityTracker {
 public:
  using Hold = SharedGuard;

  ActivityTracker(store::Store& store, const Clock& clock) : store_(store), clock_(clock) {}

  void note(const SandboxId& id, Use use);
  // The sandbox counts as in use until this is dropped.
  Hold hold(const SandboxId& id, Use use);
  // What the store may not have yet. While a sandbox is held, every clock reads now.
  ActivityTimes latest(const SandboxId& id) const;

  Task<> run();
  Task<> flush();

 private:
  store::Store& store_;
  const Clock& clock_;
  std::map<SandboxId, ActivityTimes> unwritten_;
  std::map<SandboxId, int> holds_;
  Notifier noted_;
};

}  // namespace space::control
