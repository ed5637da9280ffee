// Preemption: a node asks for a sandbox to be suspended, to free memory or to shut down. The owner
// did not ask for that, so requests that expect the sandbox's earlier state still work. A sandbox
// that was running wakes on its next use, or, after a shutdown, as soon as a node is up.
#pragma once

#include "control/core.hpp"
#include "node/api/callbacks.hpp"

namespace space::control {

// Suspends a sandbox that is on the node `caller`, and returns the outcome once the suspend has
// ended. Does nothing if the sandbox has no machine there. A request for memory is also declined if
// the sandbox has open operations, or an automatic one has failed recently.
Task<node::Preempted> preempt(Core& core, node::Preempt request, Location caller);

// Whether the sandbox was running when `space down` suspended it, and has not been woken since.
bool awaits_restart(const Sandbox& sandbox);

// Call this before queueing a caller's operation of that `kind`. If the sandbox has been preempted,
// and the operation is a pause, a resume, a checkpoint or a fork, this queues the wake, and perhaps
// the pause, that bring back the state that the caller expects.
void undo_preemption_for(store::Records& records, const Clock& clock, const Sandbox& sandbox,
                         OperationKind kind);

}  // namespace space::control
