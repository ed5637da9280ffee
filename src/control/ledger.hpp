// Changes to the records of sandboxes and operations, each with the event that tells of it.
#pragma once

#include "store/records.hpp"

namespace space::control::ledger {

// Another organisation's sandbox, a deleted one and a missing one all give the same error.
Sandbox visible_sandbox(store::Records& records, const OrgId& org, const SandboxId& id);
// As above, and it must be running or on its way there.
Sandbox usable_sandbox(store::Records& records, const OrgId& org, const SandboxId& id);
// Opens a port, or leaves an open one as it is unless `visibility` is given.
Exposure expose(store::Records& records, const SandboxId& sandbox, int64_t port,
                std::optional<Visibility> visibility);
void set_state(store::Records& records, Sandbox& sandbox, SandboxState state,
               std::optional<std::string> failure = {});

Operation enqueue(store::Records& records, const Sandbox& sandbox, OperationKind kind);
void claim(store::Records& records, Operation& operation);
void requeue(store::Records& records, Operation& operation, const Failure& why);
void succeed(store::Records& records, Operation& operation, Outcome outcome);
// `ending` is failed, canceled or expired.
void abandon(store::Records& records, Operation& operation, OperationState ending, Failure why);

}  // namespace space::control::ledger
