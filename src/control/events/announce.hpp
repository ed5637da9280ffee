// Adds events to the transaction that makes the change, so that none is lost and none is untrue.
#pragma once

#include "store/records.hpp"

namespace space::control::announce {

void creation(store::Records& records, const Sandbox& sandbox);
// Adds an event if the sandbox has settled in another state than the last one that was announced.
// The caller saves the sandbox.
void state(store::Records& records, Sandbox& sandbox);
// Adds an event if the operation, which has succeeded, is of a kind that changes no state.
void success(store::Records& records, const Sandbox& sandbox, const Operation& operation);
// For an operation that the server started by itself, so that no caller learns of its failure.
void automatic_failure(store::Records& records, const Sandbox& sandbox, const Operation& operation,
                       const Failure& why);
// For a build that has just been accepted, or has just ended.
void build(store::Records& records, const Build& build);

}  // namespace space::control::announce
