// Makes one attempt at an operation: does the work of its step, and records its success. An attempt
// may be interrupted anywhere, so each step copes with whatever an earlier attempt has left.
#pragma once

#include "control/reconcile/step_context.hpp"

namespace space::control {

struct StepFailure {
  Error error;
  // The state in which the sandbox is left. Empty if the step has gone too far to be given up, and
  // must be retried.
  std::optional<SandboxState> fallback;
};

// Returns nullopt if the step has succeeded, or if a delete has interrupted its boot. In the second
// case the operation is still open, and the reconciler's next pass cancels it. `watch` must
// date from before the step was claimed.
Task<std::optional<StepFailure>> run_operation(Core& core, ClaimedStep claimed,
                                               ChangeNotifier::Watch& watch);

}  // namespace space::control
