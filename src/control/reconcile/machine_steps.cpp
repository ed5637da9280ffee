#include "control/reconcile/machine_steps.hpp"

#include "control/reconcile/freezer.hpp"
#include "control/reconcile/step_failure.hpp"

namespace space::control::steps {

using store::Records;

namespace {

const telemetry::Histogram kCreatePhases{"space_create_phase_seconds",
                                         "The parts of a create, from its acceptance on"};

// Resolves the sandbox's template, and stores the template's defaults for the settings that the
// sandbox has left unset. Returns the release to boot.
Task<Release> adopt_template(StepContext& step) {
  SandboxSpec& spec = step.sandbox.spec;
  const Templates::Found found = co_await step.core.templates.resolve(
      step.sandbox.org_id, TemplateRef::parse(spec.template_ref),
      [&](std::string what) { return step.report_waiting_for(std::move(what)); });
  co_await step.report_waiting_for(std::nullopt);
  SandboxSpec complete = spec;
  found.apply_defaults(complete);
  require_fit(complete.named_resources(), step.core.fleet.ceilings());
  if (to_json(complete) != to_json(spec)) {
    spec = complete;
    co_await step.record_within_quota([&](Records&, Sandbox& stored) { stored.spec = complete; });
  }
  co_return found.release;
}

// Boots a new sandbox from its snapshot or its template. Returns the digest of its release.
Task<std::string> boot_new(StepContext& step, telemetry::Phases& phases) {
  const SandboxSpec& spec = step.sandbox.spec;
  if (spec.snapshot_id) {
    co_await step.place_for(*spec.snapshot_id, StepContext::SnapshotPart::memory_and_disk);
    phases.end("placement");
    co_return co_await step.restore(*spec.snapshot_id);
  }
  const Release release = co_await adopt_template(step);
  phases.end("template");
  PlacementRequest placement{
      .size = spec.size(), .file_digest = release.file_digest, .is_new = true};
  if (spec.engine == step.sandbox.engine) placement.engine = spec.engine;
  const Node node = co_await step.place(std::move(placement));
  phases.end("placement");
  step.sandbox.engine = node.host.engine;
  node::Create request{step.id(), step.guest_config(), release};
  request.drives = co_await step.core.volumes.attach(step.sandbox, node);
  request.containers = spec.containers;
  // E2B's API has no field for containers. There, a template's Docker daemon starts by itself.
  request.detects_docker = spec.e2b.has_value();
  request.has_network = spec.network_policy || spec.egress_profiles;
  co_return co_await step.ask(request);
}

Task<> create_and_finish(StepContext& step) {
  telemetry::Phases phases{kCreatePhases, step.span,
                           step.is_retry() ? now() : step.operation.created_at};
  phases.end("queue");
  std::optional<std::string> digest;
  // The sandbox may have claimed a warm pool's machine. Without this cleanup, a failed create would
  // leave that machine running until the sandbox was deleted.
  co_await on_failure(store_result(boot_new(step, phases), digest),
                      step.remove_machine(StepContext::Removal::permanent));
  phases.end("machine");
  co_await step.finish([&](Records& records, Sandbox& stored) {
    if (const auto origin = stored.snapshot_id)
      resume_history(records, step.core.sealer, store::referenced(records.snapshots.find(*origin)),
                     stored);
    stored.engine = step.sandbox.engine;
    stored.template_digest = digest;
    stored.snapshot_id.reset();
  });
  phases.end("record");
}

Task<> start_and_finish(StepContext& step) {
  const Sandbox& sandbox = step.sandbox;
  if (!sandbox.template_digest)
    throw Error(Code::failed_precondition, "the sandbox never ran, and has no disk to start from");
  if (!step.has_node())
    throw Error(Code::failed_precondition,
                "the node that has the sandbox's disk is lost, or has not joined");
  const PlacementRequest placement{.size = sandbox.spec.size()};
  const Node node = co_await step.place(placement);
  node::Start request{step.id(), step.guest_config(), sandbox.engine, *sandbox.template_digest};
  if (node.host.engine == sandbox.engine)
    request.drives = co_await step.core.volumes.attach(sandbox, node);
  co_await step.ask(request);
  co_await step.finish([](Records&, Sandbox& stored) {
    stored.cpu_quota.reset();
    stored.held_memory_mib.reset();
  });
}

// Returns an update's arguments, with the template's default in place of each policy that it drops.
Task<Arguments> with_template_defaults(StepContext& step) {
  Arguments wanted = step.operation.arguments;
  if (wanted.drops_network_policy || wanted.drops_idle_policy) {
    const TemplateDefaults defaults = co_await step.core.templates.defaults_of(
        step.sandbox.org_id, TemplateRef::parse(step.sandbox.spec.template_ref).name);
    if (wanted.drops_network_policy) wanted.network_policy = defaults.network_policy;
    if (wanted.drops_idle_policy)
      wanted.idle_policy = defaults.idle_policy.value_or(IdlePolicy::standard());
  }
  co_return wanted;
}

// A new CPU limit applies to the present machine only, and a new memory size from the next start.
Task<> resize(StepContext& step, const Resources& wanted) {
  const bool limits_cpu = wanted.vcpu && co_await step.is_machine_running();
  if (limits_cpu || wanted.memory_mib) {
    co_await step.record_within_quota([&](Records&, Sandbox& stored) {
      if (limits_cpu) stored.cpu_quota = wanted.vcpu;
      if (!wanted.memory_mib) return;
      stored.held_memory_mib = stored.held_memory_mib.value_or(stored.spec.size().memory_mib);
      stored.spec.resources.memory_mib = wanted.memory_mib;
    });
  }
  if (limits_cpu) co_await step.ask(node::LimitCpus{step.id(), *wanted.vcpu});
}

Task<> record_network_policy(StepContext& step, const Arguments& wanted) {
  co_await step.record(
      [&](Records&, Sandbox& stored) { stored.spec.network_policy = wanted.network_policy; });
}

Task<> finish_update(StepContext& step, const Arguments& wanted) {
  co_await step.finish([&](Records&, Sandbox& stored) {
    if (wanted.metadata) stored.spec.metadata = *wanted.metadata;
    if (wanted.e2b) stored.spec.e2b = wanted.e2b;
    if (wanted.idle_policy) {
      stored.spec.idle_policy = wanted.idle_policy;
      // Restart both idle timers (a command also counts as an access), or the time already spent
      // idle could trigger the new policy at once.
      stored.clocks.note(Use::command, step.core.clock.now());
    }
    if (step.operation.kind == OperationKind::update_sandbox) return;
    stored.periodic = wanted.periodic;
    stored.clocks.checkpoint = step.core.clock.now();
  });
}

Task<> restore_machine(StepContext& step) {
  const Sandbox& sandbox = step.sandbox;
  if (step.is_retry()) {
    // This call changes nothing. The node handles a machine's calls one at a time, so the reply
    // shows that it has finished with the earlier attempt.
    if (step.has_node()) co_await step.ask(node::Discard{step.id(), step.snapshot_id()});
    // A machine that an earlier attempt restored has run since, and must not go back in time.
    if (co_await step.is_machine_running()) co_return;
  }
  co_await step.place_for(sandbox.snapshot_id.value(), StepContext::SnapshotPart::memory_and_disk);
  co_await step.restore(sandbox.snapshot_id.value(), sandbox.preemption.has_value());
}

// Gives a suspended sandbox the disk of its snapshot, so that it can later be started on that disk.
Task<> unpack_disk(StepContext& step) {
  co_await step.place_for(step.sandbox.snapshot_id.value(), StepContext::SnapshotPart::disk_only);
  co_await step.ask(node::Unpack{step.id(), step.sandbox.snapshot_id.value()});
}

}  // namespace

Task<> create(StepContext& step) {
  return on_failure_leave(SandboxState::failed, create_and_finish(step));
}

Task<> start(StepContext& step) { return on_failure_leave(step.plan.from, start_and_finish(step)); }

Task<> update(StepContext& step) {
  const SandboxState before = step.plan.from;
  const Arguments wanted = co_await on_failure_leave(before, with_template_defaults(step));
  co_await on_failure_leave(before, resize(step, wanted.resources));
  if (!wanted.network_policy && !wanted.drops_network_policy) {
    co_await on_failure_leave(before, finish_update(step, wanted));
    co_return;
  }
  co_await on_failure_leave(before, record_network_policy(step, wanted));
  // The new policy is stored, so from here on a failure is retried, to make the node enforce it.
  if (step.has_node()) co_await step.ask(node::RefreshNetwork{step.id()});
  co_await finish_update(step, wanted);
}

Task<> pause(StepContext& step) {
  Freezer freezer{step};
  co_await freezer.run_or_undo(freezer.freeze(), freezer.thaw());
  co_await step.finish();
}

Task<> resume(StepContext& step) {
  co_await on_failure_leave(step.plan.from, step.thaw());
  co_await step.finish();
}

Task<> restore(StepContext& step) {
  co_await on_failure_leave(step.plan.from, restore_machine(step));
  // A suspended sandbox still has a CPU limit only if it was preempted.
  if (const auto limit = step.sandbox.cpu_quota)
    co_await step.ask(node::LimitCpus{step.id(), *limit});
  co_await step.finish();
}

Task<> stop(StepContext& step) {
  const SandboxState before = step.plan.from;
  if (before == SandboxState::suspended) co_await on_failure_leave(before, unpack_disk(step));
  const bool flushes =
      before == SandboxState::running && step.operation.kind == OperationKind::stop_sandbox;
  try {
    co_await step.ask(node::Stop{step.id(), flushes});
  } catch (const Error& error) {
    // The node holds the machine for lack of disk or memory, and has left it as it was.
    if (error.code() == Code::no_capacity) throw AbortedStep{before};
    throw;
  }
  co_await step.finish([](Records&, Sandbox& stored) { stored.snapshot_id.reset(); });
}

Task<> destroy(StepContext& step) {
  co_await step.remove_machine(StepContext::Removal::permanent);
  co_await step.finish();
}

}  // namespace space::control::steps
