#include "control/reconciler.hpp"

#include "base/defer.hpp"
#include "base/log.hpp"
#include "control/ledger.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

constexpr Duration kPurgeInterval = 10min;
constexpr Duration kDeletedRetention = 7 * 24h;  // And so of their operations.

// Ends an operation badly. Its sandbox fails with it, unless a delete is on its way to that.
void fail(Records& records, Operation& operation, OperationState ending, const Failure& why) {
  Sandbox sandbox = referenced(records.sandbox(operation.sandbox_id));
  if (sandbox.state != SandboxState::deleting || operation.kind == OperationKind::delete_sandbox) {
    ledger::set_state(records, sandbox, SandboxState::failed, why.message);
  }
  ledger::abandon(records, operation, ending, why);
}

}  // namespace

Reconciler::Reconciler(const Executor& executor, store::Store& store, worker::Worker& worker,
                       Changes& changes)
    : store_(store), worker_(worker), changes_(changes), tasks_(executor) {}

Task<> Reconciler::start(runtime::Runtime& runtime) {
  runtime_ = &runtime;
  worker_.on_loss([this](const SandboxId& id) { wake(id); });
  const auto unsettled =
      co_await store_.read([](Records& records) { return records.unsettled_sandboxes(); });
  std::set<SandboxId> strays = co_await offload([this] { return worker_.residents(); });
  for (const SandboxId& id : unsettled) {
    strays.erase(id);
    wake(id);
  }
  for (const SandboxId& id : strays)
    tasks_.spawn("removing the stray " + id.str(), worker_.destroy(id));
  tasks_.spawn("purging", purge_now_and_then());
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
    } catch (const Error& error) {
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
  const bool machine_runs = worker_.is_running(id);
  Decision decision =
      co_await store_.write([&](Records& records) { return decide(records, id, machine_runs); });
  if (decision.step == Step::mourn) co_await mourn(id);
  if (decision.step != Step::boot && decision.step != Step::destroy)
    co_return decision.step != Step::rest;

  changes_.publish(id);
  Task<> work =
      decision.step == Step::boot ? race(boot(decision), until_doomed(id)) : destroy(decision);
  std::optional<Error> error;
  try {
    co_await std::move(work);
  } catch (...) {
    error = Error::from();
    if (error->code() == Code::cancelled) throw;
  }
  if (error) co_await record_failure(decision, *error);
  co_return true;
}

// Steps that only change records are done here and now; the others are recorded as begun.
Reconciler::Decision Reconciler::decide(Records& records, const SandboxId& id, bool machine_runs) {
  const std::optional<Sandbox> found = records.sandbox(id);
  if (!found) return {};
  const std::vector<Operation> open = records.open_operations(id);
  Decision decision{next_step(found->state, open, machine_runs, now()), *found,
                    open.empty() ? Operation{} : open.front()};
  auto& [step, sandbox, operation] = decision;
  switch (step) {
    case Step::boot:
      ledger::set_state(records, sandbox, SandboxState::starting);
      [[fallthrough]];
    case Step::destroy:
      ledger::claim(records, operation);
      break;
    case Step::confirm:
      ledger::succeed(records, operation, {sandbox.state, true});
      break;
    case Step::cancel:
      fail(records, operation, OperationState::canceled,
           {Code::cancelled, "the sandbox was deleted before it had started"});
      break;
    case Step::expire:
      fail(records, operation, OperationState::expired,
           {Code::deadline,
            "the operation did not start in time",
            {{"reason", "operation_deadline_exceeded"}}});
      break;
    case Step::give_up:
      fail(records, operation, OperationState::failed,
           operation.failure.value_or(Failure{Code::internal, "every attempt was interrupted"}));
      break;
    case Step::rest:
    case Step::mourn:
      break;
  }
  return decision;
}

Task<> Reconciler::boot(Decision& decision) {
  const SandboxId& id = decision.sandbox.id;
  const SandboxSpec& spec = decision.sandbox.spec;
  const Engine engine = runtime_->traits().engine;
  // The server may have been restarted with another engine since this was accepted.
  if (decision.sandbox.engine != engine && spec.engine == decision.sandbox.engine) {
    throw Error(Code::failed_precondition, "this server no longer runs ",
                name_of(decision.sandbox.engine));
  }
  const worker::Image image = co_await worker_.find_image(TemplateRef::parse(spec.template_ref));
  worker::BootRequest request{id, spec.resources.size(), image, spec.env};
  co_await worker_.create(*runtime_, std::move(request));
  const auto record = [&](Records& records) {
    Sandbox sandbox = referenced(records.sandbox(id));
    sandbox.engine = engine;
    sandbox.template_digest = image.digest;
    const bool doomed = sandbox.state == SandboxState::deleting;
    ledger::set_state(records, sandbox, doomed ? sandbox.state : SandboxState::running);
    Operation operation = decision.operation;
    ledger::succeed(records, operation, {SandboxState::running});
  };
  co_await store_.write(record);
  log::info(id, " is running");
}

// So that a delete need not wait for a boot, or for the queue in front of it.
Task<> Reconciler::until_doomed(const SandboxId& id) {
  Changes::Watch watch{changes_, id};
  const auto state = [&](Records& records) { return referenced(records.sandbox(id)).state; };
  while (co_await store_.read(state) != SandboxState::deleting) co_await watch.next();
}

Task<> Reconciler::destroy(Decision& decision) {
  co_await worker_.destroy(decision.sandbox.id);
  co_await store_.write([&](Records& records) {
    ledger::set_state(records, decision.sandbox, SandboxState::deleted);
    Operation operation = decision.operation;
    ledger::succeed(records, operation, {SandboxState::deleted});
  });
  log::info(decision.sandbox.id, " is deleted");
}

// Throws `error` again if it may pass, so that the step is tried again after a while.
Task<> Reconciler::record_failure(Decision& decision, Error error) {
  const bool may_pass = decision.step == Step::destroy || error.code() == Code::unavailable;
  co_await store_.write([&](Records& records) {
    if (may_pass) {
      ledger::requeue(records, decision.operation, Failure::of(error));
    } else {
      fail(records, decision.operation, OperationState::failed, Failure::of(error));
    }
  });
  if (may_pass) throw Error(error);
  log::warn(decision.sandbox.id, " failed: ", error.what());
}

// The disk stays until the sandbox is deleted: it may hold the only copy of someone's work.
Task<> Reconciler::mourn(const SandboxId& id) {
  const std::string why = worker_.explain_loss(id);
  log::warn(id, " failed: ", why);
  co_await worker_.stop(id);
  co_await settle_if_running(id, SandboxState::failed, why);
}

Task<> Reconciler::settle_if_running(SandboxId id, SandboxState state,
                                     std::optional<std::string> why) {
  co_await store_.write([&](Records& records) {
    std::optional<Sandbox> sandbox = records.sandbox(id);
    if (sandbox && sandbox->state == SandboxState::running)
      ledger::set_state(records, *sandbox, state, why);
  });
}

Task<> Reconciler::purge_now_and_then() {
  for (;;) {
    try {
      co_await store_.write(
          [](Records& records) { records.purge(now(), now() - kDeletedRetention); });
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      log::warn("cannot purge old records: ", error.what());
    }
    co_await sleep_for(kPurgeInterval);
  }
}

Task<> Reconciler::stop() { return tasks_.stop(); }

Task<size_t> Reconciler::stop_machines() {
  const std::set<SandboxId> residents = co_await offload([this] { return worker_.residents(); });
  std::vector<SandboxId> running;
  std::ranges::copy_if(residents, std::back_inserter(running),
                       [this](const auto& id) { return worker_.is_running(id); });

  // Together, since each silent guest takes its whole time limit.
  TaskGroup flushes{co_await boost::asio::this_coro::executor};
  for (const SandboxId& id : running) flushes.spawn("flushing " + id.str(), worker_.flush(id));
  co_await finally(flushes.until_below(1), flushes.stop());

  for (const SandboxId& id : residents) co_await worker_.stop(id);
  for (const SandboxId& id : running) co_await settle_if_running(id, SandboxState::stopped, {});
  co_return running.size();
}

}  // namespace space::control
