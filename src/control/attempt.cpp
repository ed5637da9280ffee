// The steps that start, change and end a machine. Those that take a snapshot are in
// attempt_saving.cpp.
#include "control/attempt.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"
#include "control/ledger.hpp"

namespace space::control {

using store::Records;

Task<> Attempt::run(std::function<void(const SandboxId&)> wake) {
  switch (plan_.step) {
      // clang-format off
    case Step::create:     return create();
    case Step::start:      return start();
    case Step::update:     return update();
    case Step::pause:      return pause();
    case Step::resume:     return resume();
    case Step::suspend:    return suspend();
    case Step::restore:    return restore();
    case Step::stop:       return stop();
    case Step::checkpoint: return checkpoint();
    case Step::fork:       return fork(std::move(wake));
    case Step::rollback:   return rollback();
    case Step::destroy:    return destroy();
    default:               throw Error(Code::internal, "that step does no work");
      // clang-format on
  }
}

Task<> Attempt::record(Change change) {
  co_await store_.write([&](Records& records) {
    Sandbox sandbox = store::referenced(records.sandbox(id()));
    change(records, sandbox);
    records.save(sandbox);
  });
  changes_.publish(id());
}

Task<> Attempt::finish(Change change) {
  fault_point("step.done");
  const bool comes_up =
      plan_.to == SandboxState::running && (plan_.from != plan_.to || plan_.step == Step::rollback);
  outcome_.state = plan_.to;
  co_await record([&](Records& records, Sandbox& sandbox) {
    if (change) change(records, sandbox);
    // The snapshot of a suspend stays, to fall back on. Any other has its own retention.
    if (comes_up && sandbox.snapshot_id &&
        store::referenced(records.snapshot(*sandbox.snapshot_id)).purpose !=
            SnapshotPurpose::suspend)
      sandbox.snapshot_id.reset();
    if (comes_up) sandbox.clocks = {.access = now(), .command = now(), .checkpoint = now()};
    if (const auto lease = sandbox.spec.lease; lease && comes_up)
      sandbox.clocks.lease_end =
          now() + std::max<Duration>(lease->term,
                                     plan_.step == Step::create ? 0s : Lease::kShortestRenewal);
    if (plan_.to == SandboxState::suspended && plan_.step != Step::update)
      sandbox.clocks.suspension = now();
    if (plan_.to != SandboxState::running && plan_.to != SandboxState::paused)
      sandbox.cpu_quota.reset();
    ledger::set_state(records, sandbox, plan_.to);
    Operation operation = operation_;
    ledger::succeed(records, operation, outcome_);
  });
  fault_point("step.recorded");
  if (plan_.to != plan_.from) log::info(id(), " is ", name_of(plan_.to));
}

Task<> Attempt::create() {
  fallback_ = SandboxState::failed;
  const SandboxSpec& spec = sandbox_.spec;
  const Engine engine = node_.runtime.traits().engine;
  // The server may have been restarted with another engine since this was accepted.
  if (sandbox_.engine != engine && spec.engine == sandbox_.engine)
    throw Error(Code::failed_precondition, "this server no longer runs ", name_of(sandbox_.engine));

  worker::Image image;
  if (spec.snapshot_id) {
    const worker::Origin origin =
        co_await node_.snapshots.restore(node_.runtime, *spec.snapshot_id, boot_request());
    image = origin.image;
  } else {
    const worker::Library::Loan loan = co_await adopt_template();
    image = loan.image;
    worker::BootRequest request = boot_request();
    request.image = image;
    request.drives = co_await node_.volumes.attach(sandbox_, node_.runtime.traits().is_vm());
    if (!co_await node_.worker.unshelve(node_.runtime, request)) {
      co_await node_.bases.create(node_.runtime, std::move(request));
    } else if (spec.network_policy || spec.egress_profiles) {
      co_await on_failure(node_.egress.policy_changed(id()), node_.worker.destroy(id()));
    }
  }
  co_await finish([&](Records&, Sandbox& sandbox) {
    sandbox.engine = engine;
    sandbox.template_digest = image.digest;
    sandbox.snapshot_id.reset();
  });
}

// Finds the template, and gives the sandbox those of its defaults that it has nothing for.
Task<worker::Library::Loan> Attempt::adopt_template() {
  SandboxSpec& spec = sandbox_.spec;
  const Templates::Found found =
      co_await node_.templates.resolve(sandbox_.org_id, TemplateRef::parse(spec.template_ref));
  SandboxSpec complete = spec;
  found.fill_in(complete);
  if (to_json(complete) != to_json(spec)) {
    spec = complete;
    co_await record([&](Records& records, Sandbox& sandbox) {
      const Amounts before = Amounts::of(sandbox);
      sandbox.spec = complete;
      node_.quotas.require_room(records, sandbox.org_id, Amounts::of(sandbox) - before);
    });
  }
  co_return co_await node_.templates.library().borrow(found.release);
}

Task<> Attempt::start() {
  if (!sandbox_.template_digest)
    throw Error(Code::failed_precondition, "the sandbox never ran, and has no disk to start from");
  if (sandbox_.engine != node_.runtime.traits().engine) {
    throw Error(Code::failed_precondition, "the sandbox's disk is for ", name_of(sandbox_.engine),
                ": start the server with --runtime ", name_of(sandbox_.engine));
  }
  worker::BootRequest request = boot_request();
  if (const auto origin = co_await node_.worker.origin_of(id())) {
    request.image = origin->image;
  } else {
    // Sandboxes had no origin only while `seed` was the one template.
    request.image = worker::seed_image(node_.worker.settings().system_dir);
    if (request.image.digest != sandbox_.template_digest)
      throw Error(Code::failed_precondition,
                  "the sandbox's release of seed is no longer installed");
  }
  request.drives = co_await node_.volumes.attach(sandbox_, node_.runtime.traits().is_vm());
  co_await node_.worker.start(node_.runtime, std::move(request));
  co_await finish([](Records&, Sandbox& sandbox) {
    sandbox.cpu_quota.reset();
    sandbox.held_memory_mib.reset();
  });
}

Task<> Attempt::update() {
  Arguments wanted = operation_.arguments;
  if (wanted.drops_network_policy || wanted.drops_idle_policy) {
    const TemplateDefaults defaults = co_await node_.templates.defaults_of(
        sandbox_.org_id, TemplateRef::parse(sandbox_.spec.template_ref).name);
    if (wanted.drops_network_policy) wanted.network_policy = defaults.network_policy;
    if (wanted.drops_idle_policy)
      wanted.idle_policy = defaults.idle_policy.value_or(IdlePolicy::standard());
  }
  if (wanted.network_policy || wanted.drops_network_policy) {
    co_await record(
        [&](Records&, Sandbox& sandbox) { sandbox.spec.network_policy = wanted.network_policy; });
    fallback_.reset();
    co_await node_.egress.policy_changed(id());
  }
  const bool limits_cpu = wanted.resources.vcpu && node_.worker.is_running(id());
  if (limits_cpu) co_await node_.worker.limit_cpus(id(), *wanted.resources.vcpu);
  co_await finish([&](Records&, Sandbox& sandbox) {
    if (limits_cpu) sandbox.cpu_quota = wanted.resources.vcpu;
    if (wanted.resources.memory_mib) {
      sandbox.held_memory_mib = sandbox.held_memory_mib.value_or(sandbox.spec.size().memory_mib);
      sandbox.spec.resources.memory_mib = wanted.resources.memory_mib;
    }
    if (wanted.metadata) sandbox.spec.metadata = *wanted.metadata;
    if (wanted.e2b) sandbox.spec.e2b = wanted.e2b;
    if (wanted.idle_policy) {
      sandbox.spec.idle_policy = wanted.idle_policy;
      sandbox.clocks.note(Use::command,
                          now());  // Or a shorter stage might act before anyone could.
    }
    if (operation_.kind == OperationKind::update_sandbox) return;
    sandbox.periodic = wanted.periodic;
    sandbox.clocks.checkpoint = now();
  });
}

Task<> Attempt::freeze() {
  if (plan_.from == SandboxState::paused) co_return;
  if (!co_await node_.worker.origin_of(id()))
    throw Error(Code::failed_precondition,
                "the sandbox was started by an older SPACE: stop and start it first");
  has_frozen_ = true;
  if (operation_.attempts > 1)
    co_await node_.worker.thaw(engine(), id());  // Its agent must answer.
  co_await node_.worker.freeze(engine(), id());
  fault_point("machine.frozen");
}

Task<> Attempt::thaw() {
  if (!std::exchange(has_frozen_, false)) co_return;
  fallback_ = SandboxState::paused;
  co_await node_.worker.thaw(engine(), id());
  fallback_ = plan_.from;
}

Task<> Attempt::pause() {
  co_await on_failure(freeze(), thaw());
  fallback_.reset();
  co_await finish();
}

Task<> Attempt::resume() {
  co_await node_.worker.thaw(engine(), id());
  fallback_.reset();
  co_await finish();
}

Task<> Attempt::restore() {
  // One that an earlier attempt brought up has run since, and must not be sent back.
  if (operation_.attempts == 1 || !node_.worker.is_running(id()))
    co_await node_.snapshots.restore(node_.runtime, sandbox_.snapshot_id.value(), boot_request());
  fallback_.reset();
  co_await finish();
}

Task<> Attempt::stop() {
  if (plan_.from == SandboxState::suspended)
    co_await node_.snapshots.unpack(sandbox_.snapshot_id.value(), id());
  if (plan_.from == SandboxState::running && operation_.kind == OperationKind::stop_sandbox)
    co_await node_.worker.flush(id());
  fallback_.reset();
  co_await node_.worker.stop(id());
  co_await finish([](Records&, Sandbox& sandbox) { sandbox.snapshot_id.reset(); });
}

// The present is given up only once the snapshot is known to be whole.
Task<> Attempt::rollback() {
  if (!operation_.outcome) {
    const Snapshot snapshot = co_await store_.read([&](Records& records) {
      return ledger::find_snapshot(records, sandbox_, operation_.arguments.checkpoint.value());
    });
    co_await node_.snapshots.check(node_.runtime, snapshot.id);
    // From here on it counts as suspended on that snapshot, even if that expires before the next
    // attempt.
    operation_.outcome = {.snapshot_id = snapshot.id};
    operation_.origin = SandboxState::suspended;
    co_await record([&](Records& records, Sandbox& sandbox) {
      sandbox.snapshot_id = ledger::find_snapshot(records, sandbox, snapshot.id.str()).id;
      sandbox.cpu_quota.reset();
      sandbox.held_memory_mib = snapshot.resources.memory_mib;
      sandbox.clocks.suspension = now();
      records.save(operation_);
    });
  }
  outcome_ = *operation_.outcome;
  fallback_.reset();
  co_await node_.worker.destroy(id());
  if (operation_.arguments.auto_restart) {
    fallback_ = SandboxState::suspended;
    co_await node_.snapshots.restore(node_.runtime, outcome_.snapshot_id.value(), boot_request());
    fallback_.reset();
    plan_.to = SandboxState::running;
  }
  co_await finish();
}

Task<> Attempt::destroy() {
  fallback_.reset();
  // What it has written to a volume outlives it. A frozen guest has flushed already.
  if (sandbox_.spec.volume_mounts && node_.worker.is_running(id()) &&
      !node_.worker.machine(id())->is_frozen())
    co_await node_.worker.flush(id());
  co_await node_.worker.destroy(id());
  co_await node_.egress.forget(id());
  co_await finish();
}

}  // namespace space::control
