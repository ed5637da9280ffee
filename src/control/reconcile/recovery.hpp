// Recovers the sandboxes of a node that has been lost.
#pragma once

#include "control/clock.hpp"
#include "store/records.hpp"

namespace space::control {

// Whether a sandbox whose node is lost had a machine there, or was getting one, and is not being
// deleted.
bool needs_recovery(const Sandbox& sandbox);

// Sets the sandbox back to its newest durable snapshot, from which it can wake on another node, or
// fails it if it has none, has volumes, or was being started on its disk. A create simply starts
// again, and a wake or a rollback keeps to its own snapshot. The old machine cannot run at the same
// time: it has been frozen since the node's lease ran out, and is ended if the node comes back.
void recover(store::Records& records, const Clock& clock, Sandbox sandbox);

}  // namespace space::control
