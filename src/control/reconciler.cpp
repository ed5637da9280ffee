#include "control/reconciler.hpp"

#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/log.hpp"
#include "control/ledger.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

// Ends an operation badly, and leaves its sandbox in `state`, or failed if it cannot rest there.
void fail(Records& records, Operation operation, OperationState ending, const Failure& why,
          SandboxState state) {
  Sandbox sandbox = referenced(records.sandbox(operation.sandbox_id));
  if (operation.kind == OperationKind::delete_sandbox) sandbox.state = state = SandboxState::failed;
  if (operation.arguments.automatic) {
    // Each wait is as long as the trouble has lasted, within bounds.
    const Duration overdue = now() - std::max(sandbox.clocks.access, sandbox.clocks.checkpoint);
    sandbox.clocks.next_try = now() + std::clamp<Duration>(overdue, 10s, 1h);
  }
  const bool is_lost = !is_resting(state) || operation.kind == OperationKind::create_sandbox ||
                       operation.kind == OperationKind::delete_sandbox;
  if (is_lost) {
    ledger::set_state(records, sandbox, SandboxState::failed, why.message);
  } else {
    ledger::set_state(records, sandbox, state,
                      state == SandboxState::failed && !sandbox.failure ? std::optional{why.message}
                                                                        : std::nullopt);
  }
  ledger::abandon(records, operation, ending, why);
}

Failure refusal(const Sandbox& sandbox, OperationKind kind) {
  Failure why = Failure::of(not_running(sandbox));
  why.message = cat("cannot ", verb_of(kind), " a sandbox that is ", public_name(sandbox.state));
  if (sandbox.state == SandboxState::paused) why.message += ": resume or wake it";
  if (sandbox.state == SandboxState::suspended) why.message += ": wake it";
  if (sandbox.state == SandboxState::stopped) why.message += ": start it";
  return why;
}

Task<> settle_machineless(store::Store& store, SandboxId id, SandboxState state,
                          std::optional<std::string> why) {
  co_await store.write([&](Records& records) {
    std::optional<Sandbox> sandbox = records.sandbox(id);
    if (!sandbox) return;
    using enum SandboxState;
    // The next server repeats what would have made a machine.
    if (sandbox->state == creating || sandbox->state == starting || sandbox->state == restoring)
      return;
    sandbox->cpu_quota.reset();
    ledger::set_state(records, *sandbox, state, why);
  });
}

}  // namespace

Reconciler::Reconciler(const Executor& executor, store::Store& store, Changes& changes,
                       Activity& activity, Machinery node)
    : store_(store),
      changes_(changes),
      activity_(activity),
      node_(node),
      timekeeper_(store, node.worker, activity),
      collector_(store, node.snapshots),
      tasks_(executor) {}

Task<> Reconciler::start() {
  node_.worker.on_loss([this](const SandboxId& id) { wake(id); });
  const auto residents = co_await offload([this] { return node_.worker.residents(); });
  const auto unsettled =
      co_await store_.read([](Records& records) { return records.unsettled_sandboxes(); });
  const std::set<SandboxId> slots = co_await node_.stock.start();
  co_await node_.egress.start();
  tasks_.spawn("keeping the gateway", node_.egress.run());
  std::set<SandboxId> strays = residents;
  for (const SandboxId& id : slots) strays.erase(id);
  for (const SandboxId& id : unsettled) strays.erase(id);
  tasks_.spawn("taking up sandboxes", wake_all(unsettled));
  for (const SandboxId& id : strays)
    tasks_.spawn("removing the stray " + id.str(), node_.worker.destroy(id));
  tasks_.spawn("collecting", collector_.run());
  tasks_.spawn("collecting images", node_.templates.run());
  tasks_.spawn("tidying volumes", node_.volumes.run());
  tasks_.spawn("recording activity", activity_.run());
  tasks_.spawn("keeping time", timekeeper_.run([this](const SandboxId& id) { wake(id); }));
}

// In batches, each behind a turn of the database, so that requests need not wait for all of them.
Task<> Reconciler::wake_all(std::vector<SandboxId> ids) {
  constexpr size_t kBatch = 100;
  for (size_t count = 0; const SandboxId& id : ids) {
    wake(id);
    if (++count % kBatch != 0) continue;
    try {
      co_await store_.write([](Records&) {});
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;  // Otherwise each one's task tries again.
    }
  }
}

void Reconciler::wake(const SandboxId& id) {
  changes_.publish(id);
  if (busy_.insert_or_assign(id, true).second)
    tasks_.spawn("reconciling " + id.str(), reconcile(id));
}

Task<> Reconciler::reconcile(SandboxId id) {
  const Defer done{[&] { busy_.erase(id); }};
  while (std::exchange(busy_.at(id), false)) {
    try {
      while (co_await take_step(id)) changes_.publish(id);
      continue;
    } catch (...) {
      const Error error = Error::from();
      if (error.code() == Code::cancelled) throw;
      log::warn(id, " will be tried again: ", error.what());
    }
    changes_.publish(id);
    busy_.at(id) = true;
    co_await sleep_for(kRetryInterval);
  }
}

// False if there was nothing to do.
Task<bool> Reconciler::take_step(const SandboxId& id) {
  const bool machine_runs = node_.worker.is_running(id);
  Decision decision =
      co_await store_.write([&](Records& records) { return decide(records, id, machine_runs); });
  const Step step = decision.plan.step;
  if (step == Step::rest) co_return co_await timekeeper_.attend(std::move(decision.sandbox));
  if (step == Step::mourn) co_await mourn(id);

  if (is_work(step)) co_await attempt(std::move(decision));
  co_return true;
}

// Steps that only change records are done here and now; the others are recorded as begun.
Reconciler::Decision Reconciler::decide(Records& records, const SandboxId& id,
                                        bool machine_runs) const {
  const std::optional<Sandbox> found = records.sandbox(id);
  if (!found) return {.sandbox = {.id = id, .state = SandboxState::deleted}};
  const std::vector<Operation> open = records.open_operations(id);
  Decision decision{next_step(found->state, open, machine_runs, now()), *found,
                    open.empty() ? Operation{} : open.front()};
  auto& [plan, sandbox, operation] = decision;
  switch (plan.step) {
    case Step::rest:
    case Step::mourn:
      break;
    case Step::confirm:
      ledger::succeed(records, operation, {sandbox.state, true});
      break;
    case Step::refuse:
      fail(records, operation, OperationState::failed, refusal(sandbox, operation.kind), plan.from);
      break;
    case Step::cancel:
      // One that came after the delete is refused; one that the delete overtook is cancelled.
      if (sandbox.state == SandboxState::deleted) {
        ledger::abandon(records, operation, OperationState::failed,
                        refusal(sandbox, operation.kind));
      } else {
        ledger::abandon(records, operation, OperationState::canceled,
                        {Code::cancelled, "the sandbox was deleted first"});
      }
      break;
    case Step::expire:
      fail(records, operation, OperationState::expired,
           {Code::deadline,
            "the operation did not start in time",
            {{"reason", "operation_deadline_exceeded"}}},
           plan.from);
      break;
    case Step::give_up:
      fail(records, operation, OperationState::failed,
           operation.failure.value_or(Failure{Code::internal, "every attempt was interrupted"}),
           // It may have been left frozen, and a wake does no harm if it was not.
           plan.from == SandboxState::running && !is_resting(sandbox.state) ? SandboxState::paused
                                                                            : plan.from);
      break;
    default:
      if (!is_within_quota(records, decision)) {
        plan.step = Step::refuse;
        break;
      }
      operation.origin = plan.from;
      ledger::set_state(records, sandbox, plan.through);
      ledger::claim(records, operation);
  }
  return decision;
}

// Fails the operation if not. It was when it was accepted, but others may have come between.
bool Reconciler::is_within_quota(Records& records, const Decision& decision) const {
  const auto& [plan, sandbox, operation] = decision;
  if (operation.attempts > 0) return true;
  try {
    Amounts cost = cost_of(sandbox, operation.kind, operation.arguments);
    cost.starting = 0;
    node_.quotas.require_room(records, sandbox.org_id, cost);
    return true;
  } catch (const Error& error) {
    if (error.code() != Code::quota_exceeded) throw;
    fail(records, operation, OperationState::failed, Failure::of(error), plan.from);
    return false;
  }
}

// Throws if the step is to be tried again after a while.
Task<> Reconciler::attempt(Decision decision) {
  const auto& [plan, sandbox, operation] = decision;
  changes_.publish(sandbox.id);
  fault_point("step.begun");
  const bool is_plain_create = plan.step == Step::create && !sandbox.snapshot_id;
  const Defer collect{[&] {
    if (!is_plain_create) collector_.wake();
    if (sandbox.spec.volume_mounts) node_.volumes.tidy();
  }};

  Attempt attempt{store_, changes_, node_, plan, sandbox, operation};
  const auto wake_other = [this](const SandboxId& id) { wake(id); };
  const bool boots =
      plan.step == Step::create || plan.step == Step::start || plan.step == Step::restore;
  Task<> work =
      boots ? race(attempt.run(wake_other), until_doomed(sandbox.id)) : attempt.run(wake_other);
  std::optional<Error> error;
  try {
    co_return co_await std::move(work);
  } catch (...) {
    error = Error::from();
    if (error->code() == Code::cancelled) throw;
  }

  const std::optional<SandboxState> fallback = attempt.fallback();
  const bool may_pass =
      !fallback || (plan.step == Step::create && error->code() == Code::unavailable);
  co_await store_.write([&](Records& records) {
    Operation stored = referenced(records.operation(decision.operation.id));
    if (may_pass) return ledger::requeue(records, stored, Failure::of(*error));
    fail(records, stored, OperationState::failed, Failure::of(*error), *fallback);
  });
  if (may_pass) throw Error(*error);
  log::warn(sandbox.id, " failed to ", verb_of(operation.kind), ": ", error->what());
}

// So that a delete need not wait for a boot, or for the queue in front of it.
Task<> Reconciler::until_doomed(const SandboxId& id) {
  Changes::Watch watch{changes_, id};
  const auto state = [&](Records& records) { return referenced(records.sandbox(id)).state; };
  while (co_await store_.read(state) != SandboxState::deleting) co_await watch.next();
}

// The disk stays until the sandbox is deleted: it may hold the only copy of someone's work.
Task<> Reconciler::mourn(const SandboxId& id) {
  const std::string why = node_.worker.explain_loss(id);
  log::warn(id, " failed: ", why);
  co_await node_.worker.stop(id);
  co_await settle_machineless(store_, id, SandboxState::failed, why);
}

Task<> Reconciler::stop() {
  co_await tasks_.stop();
  co_await node_.stock.stop();
  co_await node_.egress.stop();
  co_await activity_.flush();
}

Task<size_t> stop_machines(store::Store& store, worker::Worker& worker) {
  std::set<SandboxId> residents = co_await offload([&] { return worker.residents(); });
  for (const Slot& slot : co_await store.read([](Records& records) { return records.slots(); })) {
    residents.erase(slot.id);
    co_await worker.destroy(slot.id);
  }
  std::vector<SandboxId> running;
  std::ranges::copy_if(residents, std::back_inserter(running),
                       [&](const auto& id) { return worker.is_running(id); });
  // Together, since each silent guest takes its whole time limit. A paused one has flushed already.
  TaskGroup flushes{co_await boost::asio::this_coro::executor};
  for (const SandboxId& id : running) {
    const auto sandbox = co_await store.read([&](Records& records) { return records.sandbox(id); });
    if (sandbox && sandbox->state != SandboxState::paused)
      flushes.spawn("flushing " + id.str(), worker.flush(id));
  }
  co_await finally(flushes.until_below(1), flushes.stop());
  for (const SandboxId& id : residents) co_await worker.stop(id);
  for (const SandboxId& id : running)
    co_await settle_machineless(store, id, SandboxState::stopped, {});
  co_return running.size();
}

}  // namespace space::control
