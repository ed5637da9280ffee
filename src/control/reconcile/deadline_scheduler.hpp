#pragma once

#include "control/nodes/fleet.hpp"
#include "control/sandboxes/activity_tracker.hpp"
#include "model/deadlines.hpp"

namespace space::control {

// Turns deadlines into operations. They follow from what is stored, so a restart loses none. Use
// only ever postpones one, so nothing is rescheduled until the old time comes.
class DeadlineScheduler {
 public:
  DeadlineScheduler(store::Store& store, Fleet& fleet, ActivityTracker& activity, Clock& clock)
      : store_(store), fleet_(fleet), activity_(activity), clock_(clock) {}

  // For a sandbox with nothing to do: acts on its deadline if that has come, and otherwise sets its
  // alarm. True if it should be looked at again.
  Task<bool> check_deadlines(Sandbox sandbox);
  // Calls `on_alarm` for each alarm, when its time comes.
  Task<> run(std::function<void(const SandboxId&)> on_alarm);
  void set_alarm(const SandboxId& id, std::optional<Time> time);

 private:
  store::Store& store_;
  Fleet& fleet_;
  ActivityTracker& activity_;
  Clock& clock_;
  std::map<SandboxId, Time> alarms_;
  std::set<std::pair<Time, SandboxId>> queue_;
  Notifier earlier_alarm_;
};

}  // namespace space::control
