// Changes to the records of sandboxes and operations, each with the event that tells of it.
#pragma once

#include "control/clock.hpp"
#include "store/records.hpp"

namespace space::control::transitions {

// Another organisation's sandbox, a deleted one and a missing one all give the same error.
Sandbox visible_sandbox(store::Records& records, const OrgId& org, const SandboxId& id);
// As above, and it must be running, on its way there, or ready to wake for that use.
Sandbox usable_sandbox(store::Records& records, const OrgId& org, const SandboxId& id, Use use);
// Opens a port, or leaves an open one as it is unless `visibility` is given.
ExposedPort expose(store::Records& records, const SandboxId& sandbox, int64_t port,
                   std::optional<Visibility> visibility);
// A sandbox that is being deleted stays so, whatever step was under way, until it is gone.
void set_state(store::Records& records, const Clock& clock, Sandbox& sandbox, SandboxState state,
               std::optional<std::string> failure = {});
// Its machine has ended. One that was being given a machine stays as it is, so that the step
// repeats.
void lose_machine(store::Records& records, const Clock& clock, const SandboxId& id,
                  SandboxState state, std::optional<std::string> failure = {});

// A new sandbox, with the operation that will start it. It gets an id unless it has a slot's.
Operation admit(store::Records& records, const Clock& clock, Sandbox sandbox);
// A delete takes effect on the state at once. A wake joins one that is last in the queue.
Operation enqueue(store::Records& records, const Clock& clock, Sandbox sandbox, OperationKind kind,
                  Arguments arguments = {});

// Those that a caller can see, newest first.
std::vector<Snapshot> listed_snapshots(store::Records& records, const Clock& clock,
                                       const Sandbox& sandbox);
Snapshot find_snapshot(store::Records& records, const Clock& clock, const Sandbox& sandbox,
                       const std::string& name_or_id);
// It goes once no sandbox depends on it.
void expire(store::Records& records, Snapshot snapshot);
void claim(store::Records& records, const Clock& clock, Operation& operation);
void requeue(store::Records& records, const Clock& clock, Operation& operation, const Failure& why);
void succeed(store::Records& records, const Clock& clock, Operation& operation, Outcome outcome);
// `ending` is failed, canceled or expired.
void abandon(store::Records& records, const Clock& clock, Operation& operation,
             OperationState ending, Failure why);

}  // namespace space::control::transitions
