#include "control/ledger.hpp"

namespace space::control::ledger {
namespace {

void advance(store::Records& records, Operation& operation, OperationState state, EventType event,
             json::object detail) {
  operation.state = state;
  operation.updated_at = now();
  if (is_terminal(state)) operation.completed_at = operation.updated_at;
  records.save(operation);
  detail["state"] = name_of(state);
  records.add_event(operation.id, event, std::move(detail));
}

}  // namespace

Sandbox visible_sandbox(store::Records& records, const OrgId& org, const SandboxId& id) {
  std::optional<Sandbox> sandbox = records.sandbox(id);
  if (!sandbox || sandbox->org_id != org || sandbox->state == SandboxState::deleted) {
    throw Error(Code::not_found, "there is no sandbox ", id);
  }
  return std::move(*sandbox);
}

Sandbox usable_sandbox(store::Records& records, const OrgId& org, const SandboxId& id) {
  Sandbox sandbox = visible_sandbox(records, org, id);
  if (sandbox.state != SandboxState::running && !is_on_its_way(sandbox.state))
    throw not_running(sandbox);
  return sandbox;
}

Exposure expose(store::Records& records, const SandboxId& sandbox, int64_t port,
                std::optional<Visibility> visibility) {
  constexpr int kMostOpen = 128;
  Exposure exposure =
      records.exposure(sandbox, port)
          .value_or(Exposure{.sandbox_id = sandbox, .port = port, .created_at = now()});
  if (exposure.is_open && !visibility) return exposure;
  if (!exposure.is_open &&
      std::ranges::count(records.exposures(sandbox), true, &Exposure::is_open) >= kMostOpen) {
    throw Error(Code::conflict, "the sandbox has ", kMostOpen,
                " ports open, which is the limit: close one first");
  }
  exposure.is_open = true;
  exposure.visibility = visibility.value_or(Visibility::by_token);
  exposure.updated_at = now();
  records.save(exposure);
  return exposure;
}

void set_state(store::Records& records, Sandbox& sandbox, SandboxState state,
               std::optional<std::string> failure) {
  sandbox.state = state;
  sandbox.failure = std::move(failure);
  sandbox.updated_at = now();
  if (state == SandboxState::deleted)
    sandbox.spec.env.clear();  // The record stays a while; these need not.
  records.save(sandbox);
}

Operation enqueue(store::Records& records, const Sandbox& sandbox, OperationKind kind) {
  Operation operation{.id = OperationId::generate(),
                      .org_id = sandbox.org_id,
                      .sandbox_id = sandbox.id,
                      .ordinal = records.next_ordinal(sandbox.id),
                      .kind = kind,
                      .created_at = now()};
  advance(records, operation, OperationState::queued, EventType::created,
          {{"kind", name_of(kind)}});
  return operation;
}

void claim(store::Records& records, Operation& operation) {
  if (operation.state == OperationState::running) {
    requeue(records, operation, {Code::unavailable, "the last attempt was interrupted"});
  }
  if (!operation.started_at) operation.started_at = now();
  operation.failure.reset();
  advance(records, operation, OperationState::running, EventType::claimed,
          {{"attempt", ++operation.attempts}});
}

void requeue(store::Records& records, Operation& operation, const Failure& why) {
  operation.failure = why;
  advance(records, operation, OperationState::queued, EventType::requeued,
          {{"message", why.message}});
}

void succeed(store::Records& records, Operation& operation, Outcome outcome) {
  operation.outcome = outcome;
  advance(records, operation, OperationState::succeeded, EventType::completed, {});
}

void abandon(store::Records& records, Operation& operation, OperationState ending, Failure why) {
  const json::object detail{{"message", why.message}};
  operation.failure = std::move(why);
  advance(records, operation, ending,
          parse_enum<EventType>(name_of(ending)).value_or(EventType::failed), detail);
}

}  // namespace space::control::ledger
