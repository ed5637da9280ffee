#include "control/sandboxes/transitions.hpp"

#include "control/events/announce.hpp"
#include "model/lifecycle.hpp"

namespace space::control::transitions {
namespace {

void advance(store::Records& records, const Clock& clock, Operation& operation,
             OperationState state, EventType event, json::object detail) {
  operation.state = state;
  operation.updated_at = clock.now();
  if (is_terminal(state)) operation.completed_at = operation.updated_at;
  records.operations.save(operation);
  detail["state"] = name_of(state);
  records.operations.add_event(operation.id, event, std::move(detail));
}

Operation add_operation(store::Records& records, const Clock& clock, const Sandbox& sandbox,
                        int64_t ordinal, OperationKind kind, Arguments arguments) {
  Operation operation{.id = OperationId::generate(),
                      .org_id = sandbox.org_id,
                      .sandbox_id = sandbox.id,
                      .ordinal = ordinal,
                      .kind = kind,
                      .created_at = clock.now(),
                      .arguments = std::move(arguments)};
  advance(records, clock, operation, OperationState::queued, EventType::created,
          {{"kind", name_of(kind)}, {"automatic", operation.arguments.automatic}});
  return operation;
}

}  // namespace

Sandbox visible_sandbox(store::Records& records, const OrgId& org, const SandboxId& id) {
  std::optional<Sandbox> sandbox = records.sandboxes.find(id);
  if (!sandbox || sandbox->org_id != org || sandbox->state == SandboxState::deleted) {
    throw Error(Code::not_found, "there is no sandbox ", id);
  }
  return std::move(*sandbox);
}

Sandbox usable_sandbox(store::Records& records, const OrgId& org, const SandboxId& id, Use use) {
  Sandbox sandbox = visible_sandbox(records, org, id);
  const bool will_wake = is_asleep(sandbox.state) && (sandbox.idle_policy().wakes_on(use) ||
                                                      sandbox.was_preempted_while_running());
  if (sandbox.state != SandboxState::running && !is_becoming_running(sandbox.state) && !will_wake)
    throw not_running_error(sandbox);
  return sandbox;
}

ExposedPort expose(store::Records& records, const SandboxId& sandbox, int64_t port,
                   std::optional<Visibility> visibility) {
  constexpr int kMaxOpen = 128;
  ExposedPort exposed =
      records.ports.find(sandbox, port)
          .value_or(ExposedPort{.sandbox_id = sandbox, .port = port, .created_at = now()});
  if (exposed.is_open && !visibility) return exposed;
  if (!exposed.is_open &&
      std::ranges::count(records.ports.list(sandbox), true, &ExposedPort::is_open) >= kMaxOpen) {
    throw Error(Code::conflict, "the sandbox has ", kMaxOpen,
                " ports open, which is the limit: close one first");
  }
  exposed.is_open = true;
  exposed.visibility = visibility.value_or(Visibility::by_token);
  exposed.updated_at = now();
  records.ports.save(exposed);
  return exposed;
}

void enter_state(store::Records& records, const Clock& clock, Sandbox& sandbox, SandboxState state,
                 std::optional<std::string> failure) {
  if (sandbox.state != SandboxState::deleting || state == SandboxState::deleted) {
    if (failure || state != SandboxState::failed) sandbox.failure = std::move(failure);
    sandbox.state = state;
  }
  sandbox.updated_at = clock.now();
  announce::state(records, sandbox);
  if (sandbox.state == SandboxState::stopped || sandbox.state == SandboxState::failed)
    records.commands.end_running(sandbox.id, sandbox.updated_at);
  // A preemption ends when the sandbox reaches any stable state other than suspended.
  if (is_stable(sandbox.state) && sandbox.state != SandboxState::suspended)
    sandbox.preemption.reset();
  if (sandbox.state == SandboxState::suspended || state == SandboxState::deleted)
    sandbox.node_id.reset();
  if (state == SandboxState::deleted) {
    // A deleted sandbox's records are kept for a while, but its environment variables and its
    // history are erased now.
    sandbox.sealed_env.reset();
    records.sessions.forget_commands(sandbox.id);
    records.commands.remove_all(sandbox.id);
    records.egress_logs.remove(sandbox.id);
    sandbox.snapshot_id.reset();
    for (const Snapshot& snapshot : records.snapshots.list(sandbox.id)) {
      if (snapshot.purpose != SnapshotPurpose::keepsake) expire(records, snapshot);
    }
  }
}

void set_state(store::Records& records, const Clock& clock, Sandbox& sandbox, SandboxState state,
               std::optional<std::string> failure) {
  enter_state(records, clock, sandbox, state, std::move(failure));
  records.sandboxes.save(sandbox);
}

void lose_machine(store::Records& records, const Clock& clock, const SandboxId& id,
                  SandboxState state, std::optional<std::string> failure) {
  using enum SandboxState;
  std::optional<Sandbox> sandbox = records.sandboxes.find(id);
  if (!sandbox || sandbox->state == creating || sandbox->state == starting ||
      sandbox->state == restoring)
    return;
  sandbox->cpu_quota.reset();
  set_state(records, clock, *sandbox, state, std::move(failure));
}

Operation admit(store::Records& records, const Clock& clock, Sandbox sandbox) {
  if (sandbox.id == SandboxId{}) sandbox.id = SandboxId::generate();
  sandbox.created_at = sandbox.updated_at = clock.now();
  sandbox.clocks.note(Use::command, sandbox.created_at);
  sandbox.snapshot_id = sandbox.spec.snapshot_id;
  records.sandboxes.add(sandbox);
  announce::creation(records, sandbox);
  return add_operation(records, clock, sandbox, 1, OperationKind::create_sandbox, {});
}

Operation enqueue(store::Records& records, const Clock& clock, Sandbox sandbox, OperationKind kind,
                  Arguments arguments) {
  constexpr size_t kMaxOpen = 64;
  const std::vector<Operation> open = records.operations.open_for(sandbox.id);
  if (kind == OperationKind::wake_sandbox && !open.empty() && open.back().kind == kind)
    return open.back();
  const bool is_first_delete =
      kind == OperationKind::delete_sandbox && sandbox.state != SandboxState::deleting;
  if (is_first_delete) set_state(records, clock, sandbox, SandboxState::deleting);
  if (!is_first_delete && open.size() >= kMaxOpen)
    throw Error(Code::rate_limited, "the sandbox has ", kMaxOpen,
                " operations waiting, which is the limit");
  return add_operation(records, clock, sandbox, records.operations.next_ordinal(sandbox.id), kind,
                       std::move(arguments));
}

std::vector<Snapshot> listed_snapshots(store::Records& records, const Clock& clock,
                                       const Sandbox& sandbox) {
  std::vector<Snapshot> snapshots = records.snapshots.list(sandbox.id);
  std::erase_if(snapshots, [&](const Snapshot& snapshot) {
    return snapshot.purpose == SnapshotPurpose::suspend ? snapshot.id != sandbox.snapshot_id
                                                        : snapshot.has_expired(clock.now());
  });
  return snapshots;
}

Snapshot find_snapshot(store::Records& records, const Clock& clock, const Sandbox& sandbox,
                       const std::string& name_or_id) {
  for (const Snapshot& snapshot : listed_snapshots(records, clock, sandbox)) {
    if (snapshot.name == name_or_id || snapshot.id.str() == name_or_id) return snapshot;
  }
  throw Error(Code::not_found, "sandbox ", sandbox.id, " has no snapshot ", quote(name_or_id));
}

void expire(store::Records& records, Snapshot snapshot) {
  snapshot.expires_at = snapshot.created_at;
  snapshot.sealed_env.reset();
  records.snapshots.save(snapshot);
}

void claim(store::Records& records, const Clock& clock, Operation& operation) {
  if (operation.state == OperationState::running) {
    requeue(records, clock, operation, {Code::unavailable, "the last attempt was interrupted"});
  }
  if (!operation.started_at) operation.started_at = clock.now();
  operation.failure.reset();
  advance(records, clock, operation, OperationState::running, EventType::claimed,
          {{"attempt", ++operation.attempts}});
}

void requeue(store::Records& records, const Clock& clock, Operation& operation,
             const Failure& why) {
  operation.failure = why;
  advance(records, clock, operation, OperationState::queued, EventType::requeued,
          {{"message", why.message}});
}

void succeed(store::Records& records, const Clock& clock, Operation& operation, Outcome outcome) {
  operation.outcome = std::move(outcome);
  advance(records, clock, operation, OperationState::succeeded, EventType::completed, {});
}

void abandon(store::Records& records, const Clock& clock, Operation& operation,
             OperationState ending, Failure why) {
  const json::object detail{{"message", why.message}};
  operation.failure = std::move(why);
  advance(records, clock, operation, ending,
          parse_enum<EventType>(name_of(ending)).value_or(EventType::failed), detail);
}

}  // namespace space::control::transitions
