// A node has a sandbox suspended to free memory or to shut down. Its owner did not ask for that, so
// the sandbox wakes again by itself, and requests that expect it to be as it was still work.
#pragma once

#include "control/core.hpp"
#include "node/api/callbacks.hpp"

namespace space::control {

// Suspends a sandbox of the node `caller`, and waits for the outcome.
Task<node::Preempted> preempt(Core& core, node::Preempt request, Location caller);

// Whether the sandbox was running when `space down` suspended it, and has not been woken since.
bool awaits_restart(const Sandbox& sandbox);

// Call it before queueing a caller's operation. If the sandbox has been preempted, it queues what
// brings back the state that the operation needs.
void undo_preemption_for(store::Records& records, const Clock& clock, const Sandbox& sandbox,
                         OperationKind kind);

}  // namespace space::control
