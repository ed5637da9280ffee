#pragma once

#include "control/clock.hpp"
#include "store/records.hpp"

namespace space::control {

// Whether a sandbox on a lost node has a machine there, or was getting one.
bool needs_recovery(const Sandbox& sandbox);

// Sets it back to its newest durable snapshot, to wake on another node, or else fails it. Its old
// machine has been frozen since its node's lease ran out, and is ended if that node comes back.
void recover(store::Records& records, const Clock& clock, Sandbox sandbox);

}  // namespace space::control
