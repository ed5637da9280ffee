#pragma once

#include "model/sandbox.hpp"

namespace space {

BOOST_DESCRIBE_ENUM(Code, invalid_argument, wrong_shape, wrong_method, wrong_media_type, too_large,
                    unauthorized, forbidden, not_found, conflict, idempotency_conflict,
                    failed_precondition, rate_limited, no_capacity, not_ready, unavailable,
                    bad_upstream, deadline, cancelled, internal, quota_exceeded)

BOOST_DEFINE_FIXED_ENUM_CLASS(OperationKind, uint8_t, create_sandbox, delete_sandbox,
                              update_sandbox, start_sandbox, stop_sandbox, kill_sandbox,
                              pause_sandbox, resume_sandbox, suspend_sandbox, restore_sandbox,
                              wake_sandbox, checkpoint_sandbox, rollback_sandbox, fork_sandbox,
                              enable_sandbox_snapshots, disable_sandbox_snapshots)

// Returns "pause" for pause_sandbox, and "enable_snapshots" for enable_sandbox_snapshots. The name
// of every OperationKind must therefore contain "_sandbox".
inline std::string verb_of(OperationKind kind) {
  std::string name = name_of(kind);
  return name.erase(name.find("_sandbox"), 8);
}
BOOST_DEFINE_FIXED_ENUM_CLASS(OperationState, uint8_t, queued, running, succeeded, failed, canceled,
                              expired)

inline bool is_terminal(OperationState state) {
  return state != OperationState::queued && state != OperationState::running;
}

// An Error in a form that can be stored.
struct Failure {
  Code code = Code::internal;
  std::string message;
  std::map<std::string, std::string> details;

  static Failure of(const Error& error) {
    return {error.code(), error.what(), {error.details().begin(), error.details().end()}};
  }
  Error error() const;
};
BOOST_DESCRIBE_STRUCT(Failure, (), (code, message, details))

// Why a sandbox changed its state. `expired` is for the time to live, `retention` for the limit on
// a suspension, and `node` for a drain or a restart of its node.
BOOST_DEFINE_FIXED_ENUM_CLASS(ChangeCause, uint8_t, request, idle, expired, max_lifetime, retention,
                              schedule, memory_pressure, shutdown, node, node_lost, crash, error)

// The parameters of an operation. Each kind of operation reads only the members that concern it.
struct Arguments {
  bool automatic = false;  // The server started the operation by itself, as for a deadline.
  std::optional<ChangeCause> cause;  // Set if a deadline has started it.
  // Set on an operation that suspends the sandbox for its node's sake (see Preemption).
  std::optional<bool> is_preemption;

  // The name for a new checkpoint, or the name or id of the checkpoint to roll back to.
  std::optional<std::string> checkpoint;
  // How long a new checkpoint is kept.
  std::optional<Duration> retention;
  // Whether a rollback leaves the sandbox running instead of suspended.
  bool auto_restart = false;
  int64_t count = 1;  // How many children a fork creates.

  std::optional<Metadata> metadata;
  Resources resources;
  std::optional<IdlePolicy> idle_policy;
  std::optional<PeriodicCheckpoints> periodic;
  std::optional<json::value> network_policy;
  // These two reset the sandbox's policy to its template's default.
  bool drops_network_policy = false;
  std::optional<bool> drops_idle_policy;
  // Set if the checkpoint is to be a standalone snapshot, which outlives its sandbox.
  std::optional<bool> is_keepsake;
  std::optional<Duration> lease_term;  // The time to live of a fork's children.
  std::optional<E2bProfile> e2b;
};
BOOST_DESCRIBE_STRUCT(Arguments, (),
                      (automatic, cause, is_preemption, checkpoint, retention, auto_restart, count,
                       metadata, resources, idle_policy, periodic, network_policy,
                       drops_network_policy, drops_idle_policy, is_keepsake, lease_term, e2b))

// Throws an error that names the field if an argument is invalid.
void validate(OperationKind kind, const Arguments& arguments);

// A sandbox that a fork has created, and how its start went.
struct Child {
  SandboxId sandbox_id;
  SandboxState state = SandboxState::creating;
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(Child, (), (sandbox_id, state, error))

// The result of an operation.
struct Outcome {
  SandboxState state = SandboxState::running;
  // The sandbox was already in the requested state, so its machine was not touched.
  bool already_completed = false;
  std::optional<SnapshotId> snapshot_id;
  std::vector<Child> children;
  std::vector<RestartedContainer> restarted_containers;
};
BOOST_DESCRIBE_STRUCT(Outcome, (),
                      (state, already_completed, snapshot_id, children, restarted_containers))

// An accepted request to change a sandbox. A sandbox's open (not yet completed) operations form a
// queue, which the reconciler works through in order.
struct Operation {
  OperationId id;
  OrgId org_id;
  SandboxId sandbox_id;
  int64_t ordinal = 0;  // The position in its sandbox's queue, from 1.
  OperationKind kind = OperationKind::create_sandbox;
  OperationState state = OperationState::queued;
  int64_t attempts = 0;
  std::optional<Failure> failure;
  std::optional<Outcome> outcome;
  Time created_at;
  std::optional<Time> started_at;
  std::optional<Time> completed_at;
  Time updated_at;
  Arguments arguments;
  // The sandbox's state when the operation began. A retry starts from this state. A rollback
  // changes it to `suspended` once it has committed to its snapshot.
  std::optional<SandboxState> origin;
  // The W3C trace context of the request that asked for the operation.
  std::optional<std::string> traceparent;
  // What a running operation waits for, if that takes long enough to be worth telling the user.
  std::optional<std::string> waiting_for;
};
BOOST_DESCRIBE_STRUCT(Operation, (),
                      (id, org_id, sandbox_id, ordinal, kind, state, attempts, failure, outcome,
                       created_at, started_at, completed_at, updated_at, arguments, origin,
                       traceparent, waiting_for))

// The record of an operation on something other than a sandbox. Such an operation has already
// completed when the API accepts it.
struct Receipt {
  OperationId id;
  OrgId org_id;
  std::string verb;
  std::string target_type;
  std::string target_id;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Receipt, (), (id, org_id, verb, target_type, target_id, created_at))

BOOST_DEFINE_FIXED_ENUM_CLASS(EventType, uint8_t, created, claimed, requeued, completed, failed,
                              canceled, expired)

// One entry in an operation's history.
struct OperationEvent {
  OperationId operation_id;
  int64_t sequence = 0;  // Counts the operation's events, from 1.
  EventType type = EventType::created;
  json::value detail;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(OperationEvent, (), (operation_id, sequence, type, detail, created_at))

}  // namespace space
