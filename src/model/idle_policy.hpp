// What becomes of a sandbox that no one uses, and what brings it back.
#pragma once

#include <optional>
#include <vector>

#include "base/enums.hpp"
#include "base/time.hpp"

namespace space {

// What a caller wants of a sandbox. To inspect it is not to use it.
enum class Use : uint8_t { inspection, access, command };

// The time since the last access (a command is one too), command, or work inside the guest.
BOOST_DEFINE_FIXED_ENUM_CLASS(IdleClock, uint8_t, access, command, guest)
// In rising severity.
BOOST_DEFINE_FIXED_ENUM_CLASS(IdleAction, uint8_t, none, pause, suspend, stop, remove)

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
  // If set, a guest that keeps its CPU busy postpones every stage, by at most this much.
  std::optional<Duration> guest_extension;

  static IdlePolicy standard() { return {{{IdleClock::access, 6h, IdleAction::suspend}}}; }
  static IdlePolicy of_timeout(Duration timeout, IdleAction action) {
    return {{{IdleClock::access, timeout, action}}, action == IdleAction::suspend};
  }

  bool wakes_on(Use use) const {
    return use != Use::inspection && (wakes_on_access || (use == Use::command && wakes_on_command));
  }
  // The one stage of a policy that a plain idle timeout describes.
  std::optional<IdleStage> as_timeout() const;
};
BOOST_DESCRIBE_STRUCT(IdlePolicy, (), (stages, wakes_on_access, wakes_on_command, guest_extension))

// Throws an error that names the stage, if one is out of order.
void validate(const IdlePolicy& policy);

// An end that no use postpones. The term counts from when the sandbox starts to run.
struct TimeToLive {
  static constexpr Duration kMinRenewal = 5min;  // For one that has woken.

  Duration term{};
  IdleAction action = IdleAction::remove;
};
BOOST_DESCRIBE_STRUCT(TimeToLive, (), (term, action))

// When things last happened to a sandbox. All its deadlines follow from these.
struct ActivityTimes {
  Time access;
  Time command;
  Time guest;
  Time suspension;
  Time checkpoint;
  Time next_try;  // After an automatic action has failed.
  Time lease_end;

  void note(Use use, Time time);
  void merge(const ActivityTimes& uses);
};
BOOST_DESCRIBE_STRUCT(ActivityTimes, (),
                      (access, command, guest, suspension, checkpoint, next_try, lease_end))

}  // namespace space
