#pragma once

#include "base/guard.hpp"
#include "control/clock.hpp"
#include "store/store.hpp"

namespace space::control {

// Tracks when each sandbox was last used, for its idle policy. A use is noted in memory, so that
// its request does not wait for the database, and uses are written in a batch a second later.
class ActivityTracker {
 public:
  using Hold = SharedGuard;

  ActivityTracker(store::Store& store, const Clock& clock) : store_(store), clock_(clock) {}

  void note(const SandboxId& id, Use use);
  // The sandbox counts as in use until the returned guard is destroyed.
  Hold hold(const SandboxId& id, Use use);
  // Returns the uses that may not have been written to the store yet. While a sandbox has a Hold,
  // its last access and last command are both now.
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
