// The changes that can be made to the records of sandboxes and operations. Each runs inside the
// caller's transaction, and each change to an operation's state also records an event.
#pragma once

#include "control/clock.hpp"
#include "store/records.hpp"

namespace space::control::transitions {

// Returns the organisation's sandbox. Throws the same Code::not_found for a sandbox that is
// missing, deleted, or another organisation's.
Sandbox visible_sandbox(store::Records& records, const OrgId& org, const SandboxId& id);
// Like `visible_sandbox`, and also throws unless the sandbox is running, is about to run, or would
// wake for that `use`.
Sandbox usable_sandbox(store::Records& records, const OrgId& org, const SandboxId& id, Use use);
// Opens a port. A port that is already open is left unchanged, unless `visibility` is given.
ExposedPort expose(store::Records& records, const SandboxId& sandbox, int64_t port,
                   std::optional<Visibility> visibility);
// Sets the state and saves the sandbox. A sandbox that is `deleting` can only become `deleted`, so
// that a step which was still under way cannot undo the delete.
void set_state(store::Records& records, const Clock& clock, Sandbox& sandbox, SandboxState state,
               std::optional<std::string> failure = {});
// Like `set_state`, but leaves it to the caller to save the sandbox.
void enter_state(store::Records& records, const Clock& clock, Sandbox& sandbox, SandboxState state,
                 std::optional<std::string> failure = {});
// Records that the sandbox's machine has ended, by setting `state`. A sandbox that was still
// getting its machine is left unchanged, so that its step is repeated.
void lose_machine(store::Records& records, const Clock& clock, const SandboxId& id,
                  SandboxState state, std::optional<std::string> failure = {});

// Saves a new sandbox, and returns the create operation that will start it. The sandbox gets a new
// id, unless it already has the id of a warm pool's slot.
Operation admit(store::Records& records, const Clock& clock, Sandbox sandbox);
// Adds an operation to the sandbox's queue, and returns it. A delete also sets the state to
// `deleting` at once. If a wake is queued directly behind another wake, the earlier one is returned
// instead.
Operation enqueue(store::Records& records, const Clock& clock, Sandbox sandbox, OperationKind kind,
                  Arguments arguments = {});

// Returns the sandbox's snapshots that its owner can see, newest first.
std::vector<Snapshot> listed_snapshots(store::Records& records, const Clock& clock,
                                       const Sandbox& sandbox);
Snapshot find_snapshot(store::Records& records, const Clock& clock, const Sandbox& sandbox,
                       const std::string& name_or_id);
// Marks a snapshot as expired. It is removed once no sandbox depends on it.
void expire(store::Records& records, Snapshot snapshot);
// Marks an operation as running, and counts a new attempt.
void claim(store::Records& records, const Clock& clock, Operation& operation);
// Puts an operation back in the queued state, to be retried.
void requeue(store::Records& records, const Clock& clock, Operation& operation, const Failure& why);
void succeed(store::Records& records, const Clock& clock, Operation& operation, Outcome outcome);
// Ends an operation without success. `ending` is failed, canceled or expired.
void abandon(store::Records& records, const Clock& clock, Operation& operation,
             OperationState ending, Failure why);

}  // namespace space::control::transitions
