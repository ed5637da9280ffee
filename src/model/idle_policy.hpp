// Idle policies: what happens to a sandbox that no one uses, and which uses wake it again.
#pragma once

#include <optional>
#include <vector>

#include "base/enums.hpp"
#include "base/time.hpp"

namespace space {

// How a request uses a sandbox. An inspection does not reset an idle timer, and no idle policy
// wakes the sandbox for one.
enum class Use : uint8_t { inspection, access, command };

// What an idle stage measures the time since: the last access (a command counts as one), or the
// last command. `guest` is the API's guest_activity condition, which counts like `access` and comes
// with a `guest_extension`.
BOOST_DEFINE_FIXED_ENUM_CLASS(IdleClock, uint8_t, access, command, guest)
// What an idle stage does, in order of increasing severity.
BOOST_DEFINE_FIXED_ENUM_CLASS(IdleAction, uint8_t, none, pause, suspend, stop, remove)

// Applies `action` once the sandbox has been idle for the duration `at`, measured by `clock`.
struct IdleStage {
  IdleClock clock = IdleClock::access;
  Duration at{};
  IdleAction action = IdleAction::none;
};
BOOST_DESCRIBE_STRUCT(IdleStage, (), (clock, at, action))

struct IdlePolicy {
  std::vector<IdleStage> stages;
  bool wakes_on_access = false;
  bool wakes_on_command = false;
  // If set, a guest that keeps its CPU busy postpones every stage, by at most this long.
  std::optional<Duration> guest_extension;

  // The policy of a sandbox that was given none.
  static IdlePolicy standard() { return {{{IdleClock::access, 6h, IdleAction::suspend}}}; }
  static IdlePolicy of_timeout(Duration timeout, IdleAction action) {
    return {{{IdleClock::access, timeout, action}}, action == IdleAction::suspend};
  }

  bool wakes_on(Use use) const {
    return use != Use::inspection && (wakes_on_access || (use == Use::command && wakes_on_command));
  }
  // Returns the policy's only stage if the policy is a simple idle timeout, which suspends or
  // deletes the sandbox some time after the last access. Otherwise returns nullopt.
  std::optional<IdleStage> as_timeout() const;
};
BOOST_DESCRIBE_STRUCT(IdlePolicy, (), (stages, wakes_on_access, wakes_on_command, guest_extension))

// Throws an error that names the offending stage. The stages of each clock must be in order of
// time, and an action may not be weaker than the one before it (pause, suspend, stop, delete).
void validate(const IdlePolicy& policy);

// A timeout that using the sandbox does not postpone. `term` counts from when the sandbox starts to
// run, and `action` is applied when it is over.
struct TimeToLive {
  // The shortest term that a sandbox gets when it runs again, as after a wake. A sandbox that was
  // preempted while running keeps its old term instead.
  static constexpr Duration kMinRenewal = 5min;

  Duration term{};
  IdleAction action = IdleAction::remove;
};
BOOST_DESCRIBE_STRUCT(TimeToLive, (), (term, action))

// The timestamps from which a sandbox's deadlines are computed (see deadlines.hpp). The first five
// say when that event last happened.
struct ActivityTimes {
  Time access;
  Time command;
  // When the guest was last seen to be busy.
  Time guest;
  Time suspension;
  Time checkpoint;
  Time next_try;  // When a failed automatic action may be retried.
  // When the sandbox's TimeToLive runs out.
  Time lease_end;

  // Records a use of the sandbox at `time`.
  void note(Use use, Time time);
  // Takes the access, command and guest times from `uses` where those are later.
  void merge(const ActivityTimes& uses);
};
BOOST_DESCRIBE_STRUCT(ActivityTimes, (),
                      (access, command, guest, suspension, checkpoint, next_try, lease_end))

}  // namespace space
