#include "model/deadlines.hpp"

#include "model/lifecycle.hpp"

namespace space {
namespace {

using enum OperationKind;

OperationKind kind_of(IdleAction action) {
  if (action == IdleAction::pause) return pause_sandbox;
  if (action == IdleAction::suspend) return suspend_sandbox;
  return action == IdleAction::stop ? stop_sandbox : delete_sandbox;
}

// Returns the time from which a stage on `clock` counts. Activity inside the guest moves that time
// forward, by at most the policy's `guest_extension`.
Time idle_since(const IdlePolicy& policy, const ActivityTimes& clocks, IdleClock clock) {
  const Time used = clock == IdleClock::command ? clocks.command : clocks.access;
  return std::clamp(clocks.guest, used, used + policy.guest_extension.value_or(0s));
}

// Replaces `first` with `deadline` if that is earlier, or equally early and more severe.
void keep_earliest(std::optional<Deadline>& first, const Sandbox& sandbox, Deadline deadline) {
  // After an automatic action has failed, all actions but a delete wait until `next_try`. A suspend
  // that keeps failing thus never delays a delete. Nor does it block a stop for ever: once both are
  // due they tie at `next_try`, and the more severe action wins.
  if (deadline.kind != delete_sandbox) deadline.at = std::max(deadline.at, sandbox.clocks.next_try);
  const auto order = [](const Deadline& each) {
    constexpr std::array kMostSevereFirst{delete_sandbox, stop_sandbox, suspend_sandbox,
                                          pause_sandbox};
    return std::pair{each.at,
                     std::ranges::find(kMostSevereFirst, each.kind) - kMostSevereFirst.begin()};
  };
  if (!first || order(deadline) < order(*first)) first = deadline;
}

std::optional<Deadline> next_idle_deadline(const Sandbox& sandbox) {
  constexpr Duration kMinIdleTime = 1s;  // Limits how often a sandbox that is in use gets checked.
  const IdlePolicy policy = sandbox.idle_policy();
  std::optional<Deadline> first;
  if (!is_stable(sandbox.state) || sandbox.state == SandboxState::deleted) return first;
  // The policy applies to the state in which the sandbox's owner left it.
  SandboxState state = sandbox.state;
  if (sandbox.preemption)
    state = sandbox.preemption->was_running ? SandboxState::running : SandboxState::paused;
  for (const IdleStage& stage : policy.stages) {
    OperationKind kind = kind_of(stage.action);
    if (stage.action == IdleAction::none || !is_work(transition(kind, state).step)) continue;
    // The sandbox was preempted while running. Only its guest knows whether a command is still
    // running, so wake the sandbox before judging it idle.
    if (state == SandboxState::running && sandbox.state == SandboxState::suspended)
      kind = wake_sandbox;
    const Time since = idle_since(policy, sandbox.clocks, stage.clock);
    keep_earliest(first, sandbox, {since + std::max(stage.at, kMinIdleTime), kind});
  }
  return first;
}

}  // namespace

std::optional<Time> idle_expiry(Sandbox sandbox) {
  if (is_becoming_running(sandbox.state)) sandbox.state = SandboxState::running;
  const std::optional<Deadline> deadline = next_idle_deadline(sandbox);
  return deadline ? std::optional{deadline->at} : std::nullopt;
}

std::optional<Deadline> next_deadline(const Sandbox& sandbox) {
  std::optional<Deadline> first = next_idle_deadline(sandbox);
  if (sandbox.state == SandboxState::deleted) return first;
  // The time to live also expires for a sandbox that was suspended to free memory, but not for one
  // that was suspended because the server shut down.
  const bool is_evicted = sandbox.was_preempted_while_running() &&
                          sandbox.preemption.value().reason == PreemptionReason::memory;
  if (const auto lease = sandbox.spec.lease;
      lease && (sandbox.state == SandboxState::running || is_evicted ||
                (sandbox.state == SandboxState::failed && lease->action == IdleAction::remove)))
    keep_earliest(first, sandbox,
                  {sandbox.clocks.lease_end, kind_of(lease->action), ChangeCause::expired});
  if (const auto lifetime = sandbox.spec.max_lifetime)
    keep_earliest(first, sandbox,
                  {sandbox.created_at + *lifetime, delete_sandbox, ChangeCause::max_lifetime});
  if (const auto kept = sandbox.spec.suspended_retention;
      kept && sandbox.state == SandboxState::suspended && !sandbox.preemption)
    keep_earliest(first, sandbox,
                  {sandbox.clocks.suspension + *kept, delete_sandbox, ChangeCause::retention});
  if (sandbox.periodic && sandbox.state == SandboxState::running)
    keep_earliest(first, sandbox,
                  {sandbox.clocks.checkpoint + sandbox.periodic->interval, checkpoint_sandbox,
                   ChangeCause::schedule});
  return first;
}

}  // namespace space
