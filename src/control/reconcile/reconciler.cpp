#include "control/reconcile/reconciler.hpp"

#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/log.hpp"
#include "control/events/announce.hpp"
#include "control/reconcile/preemption.hpp"
#include "control/reconcile/recovery.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

void note_automatic_failure(Sandbox& sandbox, OperationKind kind, const Failure& why, Time time) {
  std::optional<AutomaticFailure>& failure = sandbox.automatic_failure;
  if (!failure || failure->action != verb_of(kind))
    failure = {.action = verb_of(kind), .since = time};
  failure->message = why.message;
  ++failure->count;
}

// Ends an operation as failed or expired, and leaves its sandbox in `state`. The sandbox becomes
// `failed` instead if `state` is a transitional one, or the operation was a create or a delete.
void fail(Records& records, const Clock& clock, Operation operation, OperationState ending,
          const Failure& why, SandboxState state) {
  Sandbox sandbox = referenced(records.sandboxes.find(operation.sandbox_id));
  if (operation.kind == OperationKind::delete_sandbox) sandbox.state = state = SandboxState::failed;
  if (operation.arguments.automatic) {
    // Back off: the next automatic try waits as long as the sandbox has gone without a use or a
    // checkpoint, within bounds. So the wait roughly doubles with each failure.
    const Duration overdue =
        clock.now() - std::max(sandbox.clocks.access, sandbox.clocks.checkpoint);
    sandbox.clocks.next_try = clock.now() + std::clamp<Duration>(overdue, 10s, 1h);
    note_automatic_failure(sandbox, operation.kind, why, clock.now());
    announce::automatic_failure(records, sandbox, operation, why);
  }
  const bool cannot_stay = !is_stable(state) || operation.kind == OperationKind::create_sandbox ||
                           operation.kind == OperationKind::delete_sandbox;
  if (cannot_stay) {
    transitions::set_state(records, clock, sandbox, SandboxState::failed, why.message);
  } else {
    transitions::set_state(records, clock, sandbox, state,
                           state == SandboxState::failed && !sandbox.failure
                               ? std::optional{why.message}
                               : std::nullopt);
  }
  transitions::abandon(records, clock, operation, ending, why);
}

bool is_past_its_lifetime(const Sandbox& sandbox, Time time) {
  return sandbox.spec.max_lifetime && time >= sandbox.created_at + *sandbox.spec.max_lifetime;
}

Failure wrong_state_failure(const Sandbox& sandbox, OperationKind kind) {
  Failure why = Failure::of(not_running_error(sandbox));
  why.message = cat("cannot ", verb_of(kind), " a sandbox that is ", public_name(sandbox.state));
  if (sandbox.state == SandboxState::paused) why.message += ": resume or wake it";
  if (sandbox.state == SandboxState::suspended) why.message += ": wake it";
  if (sandbox.state == SandboxState::stopped) why.message += ": start it";
  return why;
}

}  // namespace

Reconciler::Reconciler(const Executor& executor, Core& core, const WarmPoolSettings& warm_pools)
    : core_(core),
      store_(core.store),
      clock_(core.clock),
      deadlines_(core.store, core.fleet, core.activity, core.clock),
      collector_(core.store, core.bus, core.fleet),
      warm_pools_(executor, core, warm_pools),
      webhooks_(executor, core.store, core.events, core.webhook_sender),
      tasks_(executor) {}

Task<> Reconciler::start() {
  const auto on = [this](Topic topic, Bus::Listener listener) {
    subscriptions_.push_back(core_.bus.listen(topic, std::move(listener)));
  };
  on(Topic::work, [this](std::string_view id) { wake(SandboxId::parse(id)); });
  on(Topic::missed, [this](std::string_view) {
    tasks_.spawn("looking for work", wake_all([](Records& records) {
                   return records.sandboxes.ids_with_open_operations();
                 }));
  });
  on(Topic::node, [this](std::string_view text) {
    tasks_.spawn("looking at a node", wake_all([node = NodeId::parse(text)](Records& records) {
                   return records.sandboxes.ids_on_node(node);
                 }));
  });
  tasks_.spawn("taking up sandboxes",
               wake_all([](Records& records) { return records.sandboxes.ids_to_reconcile(); }));
  tasks_.spawn("collecting", collector_.run());
  tasks_.spawn("collecting images", core_.templates.run());
  tasks_.spawn("tidying volumes", core_.volumes.run());
  tasks_.spawn("keeping time", deadlines_.run([this](const SandboxId& id) { wake(id); }));
  tasks_.spawn("following commands", core_.history.follow());
  tasks_.spawn("delivering events", webhooks_.run());
  warm_pools_.start();
  co_return;
}

// Wakes the sandboxes that `query` returns. It does so in batches, with a database read before
// each, so that requests do not queue behind the reads of all those sandboxes.
Task<> Reconciler::wake_all(Query query) {
  constexpr size_t kBatch = 100;
  std::optional<std::vector<SandboxId>> ids;
  for (size_t done = 0; !ids || done < ids->size();) {
    try {
      co_await store_.read([&](Records& records) {
        if (!ids) ids = query(records);
      });
      for (const size_t end = std::min(done + kBatch, ids.value().size()); done < end; ++done)
        wake(ids.value()[done]);
      continue;
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
    }
    co_await clock_.sleep_for(1s);
  }
}

void Reconciler::wake(const SandboxId& id) {
  if (active_.insert_or_assign(id, true).second)
    tasks_.spawn("reconciling " + id.str(), reconcile(id));
}

Task<> Reconciler::reconcile(SandboxId id) {
  const Defer done{[&] { active_.erase(id); }};
  while (std::exchange(active_.at(id), false)) {
    try {
      Step last_step = Step::idle;
      while (co_await take_step(id, last_step)) core_.changes.publish(id);
      continue;
    } catch (...) {
      const Error error = Error::from_unless_cancelled();
      log::warn(id, " will be tried again: ", error.what());
    }
    core_.changes.publish(id);
    active_.at(id) = true;
    co_await clock_.sleep_for(kRetryInterval);
  }
}

// Takes the sandbox's next step, and notes it in `last_step`. Returns false if there is nothing
// more to do for now. If `id` is a warm pool's slot instead, the slot is dropped.
Task<bool> Reconciler::take_step(const SandboxId& id, Step& last_step) {
  std::optional<Sandbox> sandbox;
  std::vector<Operation> open;
  const bool is_node_lost = co_await store_.look_up([&](Records& records) {
    sandbox = records.sandboxes.find(id);
    open = records.operations.open_for(id);
    return sandbox && records.nodes.is_lost(sandbox->node_id);
  });
  if (!sandbox) {
    co_await warm_pools_.drop(id);
    co_return false;
  }
  // Ask the node whether the machine runs. This is also done before a retry: if the node is
  // unreachable, the call throws, and no attempt is used up.
  // A machine that has just been created needs no asking, since its exit would wake this task.
  const bool is_new = std::exchange(last_step, Step::idle) == Step::create && open.empty();
  bool is_machine_running = true;
  if ((has_machine(sandbox->state) || (!open.empty() && open[0].attempts > 0)) && !is_node_lost &&
      !is_new && core_.fleet.is_node(sandbox->node_id))
    is_machine_running = (co_await core_.fleet.ask(sandbox->node_id, node::Inspect{id})).is_running;
  if (open.empty() && is_machine_running && !(is_node_lost && needs_recovery(*sandbox)))
    co_return co_await handle_idle(std::move(*sandbox));

  // A create starts by removing whatever an earlier attempt has left, so a power cut may safely
  // forget that one has begun.
  const bool creates = !open.empty() && open[0].kind == OperationKind::create_sandbox;
  ChangeNotifier::Watch watch{core_.changes, id, ChangeNotifier::Watch::Scope::outcomes};
  ClaimedStep claimed = co_await store_.write(
      creates && open[0].attempts == 0 ? store::Sync::later : store::Sync::now,
      [&](Records& records) { return claim_next_step(records, id, is_machine_running); });
  last_step = claimed.plan.step;
  if (last_step == Step::handle_crash) co_await handle_crash(claimed.sandbox);
  if (is_work(last_step)) co_await attempt(std::move(claimed), watch);
  co_return true;
}

// Handles a sandbox that has no open operation, and may queue an automatic one. Returns true if the
// reconciler should look at the sandbox again at once.
Task<bool> Reconciler::handle_idle(Sandbox sandbox) {
  if (awaits_restart(sandbox) && !is_past_its_lifetime(sandbox, clock_.now()))
    co_return co_await wake_after_shutdown(std::move(sandbox));
  const Fleet::Eviction notice = has_machine(sandbox.state)
                                     ? core_.fleet.eviction_for(sandbox.node_id, sandbox.id)
                                     : Fleet::Eviction::none;
  if (notice == Fleet::Eviction::none || clock_.now() < sandbox.clocks.next_try)
    co_return co_await deadlines_.check_deadlines(std::move(sandbox));
  co_await store_.write([&](Records& records) {
    const Sandbox stored = referenced(records.sandboxes.find(sandbox.id));
    if (!records.operations.open_for(stored.id).empty()) return;
    transitions::enqueue(records, clock_, stored, OperationKind::suspend_sandbox,
                         {.automatic = true});
    // The wake moves the sandbox to another node. A sandbox with volumes cannot leave its node, so
    // it stays suspended.
    if (notice == Fleet::Eviction::move && stored.state == SandboxState::running &&
        !stored.spec.volume_mounts)
      transitions::enqueue(records, clock_, stored, OperationKind::wake_sandbox,
                           {.automatic = true});
  });
  co_return true;
}

// Wakes a sandbox that `space down` has suspended, as soon as there is a node for it.
Task<bool> Reconciler::wake_after_shutdown(Sandbox sandbox) {
  if (!core_.fleet.is_schedulable() || clock_.now() < sandbox.clocks.next_try) {
    deadlines_.set_alarm(sandbox.id, clock_.now() + 1s);
    co_return false;
  }
  co_await store_.write([&](Records& records) {
    const Sandbox stored = referenced(records.sandboxes.find(sandbox.id));
    if (awaits_restart(stored) && records.operations.open_for(stored.id).empty())
      transitions::enqueue(records, clock_, stored, OperationKind::wake_sandbox,
                           {.automatic = true});
  });
  co_return true;
}

// Chooses the next step. A step that only changes records is completed in this transaction. A step
// that carries out an operation is recorded as begun. The caller runs it, and also handles a crash.
ClaimedStep Reconciler::claim_next_step(Records& records, const SandboxId& id,
                                        bool is_machine_running) const {
  const std::optional<Sandbox> found = records.sandboxes.find(id);
  if (!found) return {};
  const bool is_node_lost = records.nodes.is_lost(found->node_id);
  if (is_node_lost && needs_recovery(*found)) {
    recover(records, clock_, *found);
    return {};
  }
  const std::vector<Operation> open = records.operations.open_for(id);
  ClaimedStep claimed{next_step(found->state, open, is_machine_running, clock_.now()), *found,
                      open.empty() ? Operation{} : open.front(),
                      records.orgs.principal_of(found->org_id), is_node_lost};
  auto& [plan, sandbox, operation, principal, lost] = claimed;
  switch (plan.step) {
    case Step::idle:
    case Step::handle_crash:
      break;
    case Step::confirm:
      // A suspend of a preempted sandbox turns the preemption into an ordinary suspension, so the
      // sandbox no longer wakes by itself.
      if (operation.kind == OperationKind::suspend_sandbox && sandbox.preemption) {
        sandbox.preemption.reset();
        sandbox.cpu_quota.reset();
        sandbox.clocks.suspension = clock_.now();
        records.sandboxes.save(sandbox);
      }
      transitions::succeed(records, clock_, operation, {sandbox.state, true});
      break;
    case Step::refuse:
      fail(records, clock_, operation, OperationState::failed,
           wrong_state_failure(sandbox, operation.kind), plan.from);
      break;
    case Step::cancel:
      // An operation that was queued behind the delete fails. An operation that the delete has
      // overtaken is cancelled.
      if (sandbox.state == SandboxState::deleted) {
        transitions::abandon(records, clock_, operation, OperationState::failed,
                             wrong_state_failure(sandbox, operation.kind));
      } else {
        transitions::abandon(records, clock_, operation, OperationState::canceled,
                             {Code::cancelled, "the sandbox was deleted first"});
      }
      break;
    case Step::expire:
      fail(records, clock_, operation, OperationState::expired,
           {Code::deadline,
            "the operation did not start in time",
            {{"reason", "operation_deadline_exceeded"}}},
           plan.from);
      break;
    case Step::give_up:
      fail(records, clock_, operation, OperationState::failed,
           operation.failure.value_or(Failure{Code::internal, "every attempt was interrupted"}),
           // An interrupted step may have left the machine frozen, so the sandbox counts as paused.
           // Resuming it does no harm if it was not frozen.
           plan.from == SandboxState::running && !is_stable(sandbox.state) ? SandboxState::paused
                                                                           : plan.from);
      break;
    default:
      // Check the quota again, because other operations may have used it up since this one was
      // accepted.
      if (const auto over = operation.attempts > 0
                                ? std::nullopt
                                : core_.quotas.check_room(
                                      records, sandbox.org_id,
                                      cost_of(sandbox, operation.kind, operation.arguments))) {
        fail(records, clock_, operation, OperationState::failed, Failure::of(*over), plan.from);
        plan.step = Step::refuse;
        break;
      }
      operation.origin = plan.from;
      transitions::set_state(records, clock_, sandbox, plan.through);
      transitions::claim(records, clock_, operation);
  }
  return claimed;
}

// Runs a claimed step, and records its failure if it fails. Throws if the step is to be retried.
Task<> Reconciler::attempt(ClaimedStep claimed, ChangeNotifier::Watch& watch) {
  const auto& [plan, sandbox, operation, principal, is_node_lost] = claimed;
  core_.changes.publish_progress(sandbox.id);
  fault_point("step.begun");
  const bool is_plain_create = plan.step == Step::create && !sandbox.snapshot_id;
  const Defer collect{[&] {
    if (!is_plain_create) core_.bus.send(Topic::snapshots);
    if (sandbox.spec.volume_mounts) core_.volumes.request_collection();
  }};

  const std::optional<StepFailure> failure = co_await run_operation(core_, claimed, watch);
  if (!failure) co_return;

  const Error& error = failure->error;
  const bool should_retry = !failure->fallback || is_outage(error) ||
                            (plan.step == Step::create && error.code() == Code::unavailable);
  co_await store_.write([&](Records& records) {
    Operation stored = referenced(records.operations.find(claimed.operation.id));
    // The step's final commit succeeded, although an outage hid the result.
    if (is_terminal(stored.state)) return;
    if (should_retry) return transitions::requeue(records, clock_, stored, Failure::of(error));
    fail(records, clock_, stored, OperationState::failed, Failure::of(error),
         failure->fallback.value());
  });
  if (should_retry) throw Error(error);
  log::warn(sandbox.id, " failed to ", verb_of(operation.kind), ": ", error.what());
}

// Marks the sandbox as failed, after its machine has exited by itself. The disk stays until the
// sandbox is deleted, because it may hold the only copy of someone's work.
Task<> Reconciler::handle_crash(const Sandbox& sandbox) {
  const std::string why = co_await core_.fleet.ask(sandbox.node_id, node::Stop{sandbox.id});
  log::warn(sandbox.id, " failed: ", why);
  co_await store_.write([&](Records& records) {
    transitions::lose_machine(records, clock_, sandbox.id, SandboxState::failed, why);
  });
}

Task<> Reconciler::stop() {
  subscriptions_.clear();
  co_await tasks_.stop();
  co_await warm_pools_.stop();
}

}  // namespace space::control
