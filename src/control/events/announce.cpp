#include "control/events/announce.hpp"

#include "model/lifecycle.hpp"

namespace space::control::announce {
namespace {

using store::Records;

// `e2b_name` is the last word of the type that E2B's API shows, or null if it shows none.
void add_event(Records& records, const Sandbox& sandbox, std::string_view name, json::object data,
               const char* e2b_name = nullptr) {
  data.insert({{"sandbox_id", sandbox.id.str()},
               {"name", to_json(sandbox.spec.name)},
               {"metadata", to_json(sandbox.spec.metadata)}});
  Event event{.org_id = sandbox.org_id,
              .type = cat("sandbox.", name),
              .sandbox_id = sandbox.id,
              .data = std::move(data),
              .created_at = now()};
  if (sandbox.spec.e2b && e2b_name != nullptr) {
    event.e2b_type = cat("sandbox.lifecycle.", e2b_name);
    event.e2b_template_id = sandbox.spec.e2b->template_id;
  }
  records.events.add(event);
}

ChangeCause cause_of(const Sandbox& sandbox, const Operation& operation) {
  const Arguments& arguments = operation.arguments;
  if (arguments.is_preemption && sandbox.preemption)
    return sandbox.preemption->reason == PreemptionReason::memory ? ChangeCause::memory_pressure
                                                                  : ChangeCause::shutdown;
  return arguments.cause.value_or(arguments.automatic ? ChangeCause::node : ChangeCause::request);
}

ChangeCause cause_of_state(Records& records, const Sandbox& sandbox) {
  if (sandbox.state != SandboxState::deleted && records.nodes.is_lost(sandbox.node_id))
    return ChangeCause::node_lost;
  const std::vector<Operation> open = records.operations.open_for(sandbox.id);
  const bool has_failed = sandbox.state == SandboxState::failed;
  if (open.empty() || open[0].attempts == 0)
    return has_failed ? ChangeCause::crash : ChangeCause::shutdown;
  return has_failed ? ChangeCause::error : cause_of(sandbox, open[0]);
}

// To E2B's clients a sandbox exists from its first start until it fails or is deleted, and a
// preemption is hidden.
const char* e2b_name_of_state(const Sandbox& sandbox) {
  using enum SandboxState;
  const std::optional<SandboxState> before = sandbox.announced_state;
  if (!before) return sandbox.state == running ? "created" : nullptr;
  if (before == failed) return nullptr;
  if (sandbox.state == failed || sandbox.state == deleted) return "killed";
  if (sandbox.was_preempted_while_running()) return nullptr;
  if (sandbox.state == running) return "resumed";
  return before == running ? "paused" : nullptr;
}

}  // namespace

void creation(Records& records, const Sandbox& sandbox) {
  add_event(
      records, sandbox, "created",
      {{"template", sandbox.spec.template_ref}, {"forked_from", to_json(sandbox.forked_from)}});
}

void state(Records& records, Sandbox& sandbox) {
  if (!is_stable(sandbox.state) || sandbox.state == sandbox.announced_state) return;
  add_event(
      records, sandbox, name_of(sandbox.state),
      {{"previous_state", public_name(sandbox.announced_state.value_or(SandboxState::creating))},
       {"cause", name_of(cause_of_state(records, sandbox))},
       {"message", to_json(sandbox.failure)}},
      e2b_name_of_state(sandbox));
  sandbox.announced_state = sandbox.state;
}

void success(Records& records, const Sandbox& sandbox, const Operation& operation) {
  json::object data{{"cause", name_of(cause_of(sandbox, operation))}};
  if (operation.kind == OperationKind::update_sandbox)
    return add_event(records, sandbox, "updated", std::move(data), "updated");
  data["snapshot_id"] = to_json(operation.outcome.value().snapshot_id);
  if (operation.kind == OperationKind::checkpoint_sandbox)
    return add_event(records, sandbox, "checkpointed", std::move(data), "checkpointed");
  if (operation.kind == OperationKind::rollback_sandbox)
    add_event(records, sandbox, "rolled_back", std::move(data));
}

void automatic_failure(Records& records, const Sandbox& sandbox, const Operation& operation,
                       const Failure& why) {
  add_event(records, sandbox, "action_failed",
            {{"action", verb_of(operation.kind)},
             {"cause", name_of(cause_of(sandbox, operation))},
             {"message", why.message}});
}

void build(Records& records, const Build& build) {
  records.events.add({.org_id = build.org_id,
                      .type = cat("build.", build.has_ended() ? name_of(build.state) : "started"),
                      .data = json::object{{"job_id", build.id.str()},
                                           {"template_name", build.template_name},
                                           {"digest", to_json(build.digest)},
                                           {"message", to_json(build.error)}},
                      .created_at = now()});
}

}  // namespace space::control::announce
