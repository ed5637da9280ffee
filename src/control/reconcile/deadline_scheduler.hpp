#pragma once

#include "control/nodes/fleet.hpp"
#include "control/sandboxes/activity_tracker.hpp"
#include "model/deadlines.hpp"

namespace space::control {

// Queues an operation when one of a sandbox's deadlines comes, such as its idle timeout. Deadlines
// are computed from the stored sandbox, so a restart loses none. Using a sandbox can only postpone
// a deadline, so an alarm is not moved on each use, but checked again when it fires.
class DeadlineScheduler {
 public:
  DeadlineScheduler(store::Store& store, Fleet& fleet, ActivityTracker& activity, Clock& clock)
      : store_(store), fleet_(fleet), activity_(activity), clock_(clock) {}

  // Call this for a sandbox that has no open operation. If its next deadline has come, queues the
  // operation that is due, and otherwise sets an alarm. Returns true if the reconciler should look
  // at the sandbox again at once.
  Task<bool> check_deadlines(Sandbox sandbox);
  // Calls `on_alarm` for each alarm when its time comes, until cancelled.
  Task<> run(std::function<void(const SandboxId&)> on_alarm);
  // Replaces the sandbox's alarm, or removes it if `time` is empty.
  void set_alarm(const SandboxId& id, std::optional<Time> time);

 private:
  store::Store& store_;
  Fleet& fleet_;
  ActivityTracker& activity_;
  Clock& clock_;
  std::map<SandboxId, Time> alarms_;
  // The same alarms as `alarms_`, earliest first.
  std::set<std::pair<Time, SandboxId>> queue_;
  Notifier earlier_alarm_;
};

}  // namespace space::control
