#include "control/reconcile/preemption.hpp"

#include "control/sandboxes/transitions.hpp"
#include "model/lifecycle.hpp"

namespace space::control {

using store::Records;

Task<node::Preempted> preempt(Core& core, node::Preempt request, Location caller) {
  const SandboxId& id = request.id;
  const bool is_shutdown = request.reason == PreemptionReason::shutdown;
  const auto has_no_open_operations = [&](Records& records) {
    return records.operations.open_for(id).empty();
  };
  std::optional<Operation> suspend;
  for (bool is_busy = true; is_busy;) {
    // Only a shutdown waits for a busy sandbox. A node that needs memory tries another one instead.
    if (is_shutdown) co_await until_stored(core.store, core.changes, id, has_no_open_operations);
    co_await core.store.write([&](Records& records) {
      suspend.reset();
      is_busy = is_shutdown && !has_no_open_operations(records);
      std::optional<Sandbox> sandbox = records.sandboxes.find(id);
      if (!sandbox || sandbox->node_id != caller || !has_machine(sandbox->state) ||
          !has_no_open_operations(records))
        return;
      if (!is_shutdown && core.clock.now() < sandbox->clocks.next_try)
        return;  // A recent automatic operation has failed, and the sandbox is backing off.
      sandbox->preemption = {request.reason, sandbox->state == SandboxState::running};
      records.sandboxes.save(*sandbox);
      suspend = transitions::enqueue(records, core.clock, *sandbox, OperationKind::suspend_sandbox,
                                     {.automatic = true, .is_preemption = true});
    });
  }
  if (!suspend) co_return node::Preempted{};
  core.changes.publish_work(id);
  co_await until_stored(core.store, core.changes, id, [&](Records& records) {
    suspend = store::referenced(records.operations.find(suspend->id));
    return is_terminal(suspend->state);
  });
  // The suspend is cancelled if a delete overtakes it.
  if (suspend->state == OperationState::canceled) co_return node::Preempted{};
  co_return node::Preempted{suspend->state == OperationState::succeeded, suspend->failure};
}

bool awaits_restart(const Sandbox& sandbox) {
  return sandbox.state == SandboxState::suspended && sandbox.was_preempted_while_running() &&
         sandbox.preemption.value().reason == PreemptionReason::shutdown;
}

void undo_preemption_for(Records& records, const Clock& clock, const Sandbox& sandbox,
                         OperationKind kind) {
  using enum OperationKind;
  if (!sandbox.preemption) return;
  const bool takes_snapshot = kind == checkpoint_sandbox || kind == fork_sandbox;
  if (!takes_snapshot && kind != pause_sandbox && kind != resume_sandbox) return;
  transitions::enqueue(records, clock, sandbox, wake_sandbox, {.automatic = true});
  if (takes_snapshot && !sandbox.preemption->was_running)
    transitions::enqueue(records, clock, sandbox, pause_sandbox, {.automatic = true});
}

}  // namespace space::control
