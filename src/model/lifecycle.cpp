#include "model/lifecycle.hpp"

namespace space {

Step next_step(SandboxState state, std::span<const Operation> open, bool machine_runs, Time now) {
  if (open.empty())
    return state == SandboxState::running && !machine_runs ? Step::mourn : Step::rest;

  const Operation& first = open.front();
  if (first.kind == OperationKind::delete_sandbox && state == SandboxState::deleted)
    return Step::confirm;
  if (first.attempts >= kMostAttempts) return Step::give_up;
  if (first.kind == OperationKind::delete_sandbox) return Step::destroy;
  if (state == SandboxState::deleting) return Step::cancel;
  if (!first.started_at && now - first.created_at > kStartDeadline) return Step::expire;
  return Step::boot;
}

}  // namespace space
