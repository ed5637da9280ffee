// The steps that start, change and end a machine. Those that take a snapshot are in
// attempt_saving.cpp.
#include "control/reconcile/operation_runner.hpp"

#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/log.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control {

using store::Records;

namespace {

const telemetry::Histogram kAttemptTime{"space_operation_seconds",
                                        "Attempts at operations, by kind and outcome"};
const telemetry::Histogram kCreatePhases{"space_create_phase_seconds",
                                         "The parts of a create, from its acceptance on"};

// It is over once that action succeeds, the machine has gone, or what asked for it has changed.
bool settles_automatic_failure(const Sandbox& sandbox, const Operation& done,
                               const Transition& plan) {
  if (!sandbox.automatic_failure) return false;
  if (plan.step == Step::update)
    return done.kind != OperationKind::update_sandbox || done.arguments.idle_policy ||
           done.arguments.drops_idle_policy;
  return sandbox.automatic_failure->action == verb_of(done.kind) ||
         has_machine(plan.from) != has_machine(plan.to);
}

// For a sandbox that begins to run.
void restart_clocks(Sandbox& sandbox, Step step, const Arguments& arguments) {
  const ActivityTimes before =
      std::exchange(sandbox.clocks, {.access = now(), .command = now(), .checkpoint = now()});
  // It has been woken to see whether it is still idle, which is not a use.
  if (arguments.automatic && sandbox.preemption &&
      sandbox.preemption->reason == PreemptionReason::memory)
    sandbox.clocks = before;
  const std::optional<TimeToLive>& lease = sandbox.spec.lease;
  if (!lease) return;
  if (!sandbox.was_preempted_while_running()) {
    sandbox.clocks.lease_end =
        now() +
        std::max<Duration>(lease->term, step == Step::create ? 0s : TimeToLive::kMinRenewal);
    return;
  }
  // A preemption does not renew the lease, and time in which the server was down does not count.
  sandbox.clocks.lease_end = before.lease_end;
  if (sandbox.preemption.value().reason == PreemptionReason::shutdown)
    sandbox.clocks.lease_end += now() - before.suspension;
}

}  // namespace

Task<> OperationRunner::run() {
  const Time start = now();
  std::optional<std::string> failure;
  const Defer observe{[&] {
    const std::string verb = verb_of(operation_.kind);
    kAttemptTime.observe({{"kind", verb}, {"outcome", failure ? "failed" : "succeeded"}},
                         now() - start);
    telemetry::end_span({span_,
                         operation_.traceparent.value_or(""),
                         verb,
                         operation_.attempts > 1 ? start : operation_.created_at,
                         {{"space.sandbox_id", id().str()},
                          {"space.operation_id", operation_.id.str()},
                          {"space.attempt", operation_.attempts}},
                         failure});
  }};
  try {
    co_await take_step();
  } catch (...) {
    failure = Error::from().what();
    throw;
  }
}

Task<> OperationRunner::take_step() {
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
    case Step::fork:       return fork();
    case Step::rollback:   return rollback();
    case Step::destroy:    return destroy();
    default:               throw Error(Code::internal, "that step does no work");
      // clang-format on
  }
}

Task<> OperationRunner::record(Change change) {
  co_await store_.write([&](Records& records) {
    Sandbox sandbox = store::referenced(records.sandboxes.find(id()));
    if (sandbox.generation != sandbox_.generation)
      throw rpc::unreachable("the sandbox has been given to another node");
    change(records, sandbox);
    records.sandboxes.save(sandbox);
  });
  core_.changes.publish(id());
}

Task<Node> OperationRunner::place(PlacementRequest need) {
  need.machine = id();
  need.required = sandbox_.node_id;
  co_await core_.volumes.constrain(sandbox_, need);
  for (;; co_await core_.fleet.refresh()) {
    const Node node = co_await core_.fleet.place(need);
    if (node.location() == sandbox_.node_id) co_return node;
    bool is_placed = false;
    co_await record([&](Records& records, Sandbox& sandbox) {
      // The fleet may not have heard of a cordon yet.
      is_placed = !filter_node(need, store::referenced(records.nodes.find(node.id)));
      if (is_placed)
        std::tie(sandbox.node_id, sandbox.generation) = std::pair{node.id, sandbox.generation + 1};
    });
    if (!is_placed) continue;
    std::tie(sandbox_.node_id, sandbox_.generation) = std::pair{node.id, sandbox_.generation + 1};
    co_return node;
  }
}

Task<> OperationRunner::place_for(SnapshotId snapshot, bool with_memory) {
  const Snapshot saved = store::referenced(
      co_await store_.read([&](Records& records) { return records.snapshots.find(snapshot); }));
  co_await place(placement_for(saved, with_memory));
}

PlacementRequest OperationRunner::placement_for(const Snapshot& snapshot, bool with_memory) const {
  PlacementRequest need{
      .machine = id(), .size = snapshot.size(sandbox_.spec), .preferred = snapshot.node_id};
  if (snapshot.host && !core_.fleet.is_node({})) need.engine = snapshot.host->engine;
  if (with_memory) need.saved_on = snapshot.host;
  return need;
}

Task<bool> OperationRunner::machine_runs() {
  if (!has_node()) co_return false;
  co_return (co_await ask(node::Inspect{id()})).is_running;
}

Task<> OperationRunner::remove_machine(bool for_good) {
  // What it has written to a volume outlives it. In a cluster it may never come back to this node.
  if (has_node())
    co_await ask(node::Destroy{id(), for_good && sandbox_.spec.volume_mounts,
                               !for_good && !sandbox_.node_id});
}

Task<> OperationRunner::finish(Change change) {
  fault_point("step.done");
  const bool comes_up =
      plan_.to == SandboxState::running && (plan_.from != plan_.to || plan_.step == Step::rollback);
  outcome_.state = plan_.to;
  co_await record([&](Records& records, Sandbox& sandbox) {
    if (change) change(records, sandbox);
    // The snapshot of a suspend stays, to fall back on. Any other has its own retention.
    if (comes_up && sandbox.snapshot_id &&
        store::referenced(records.snapshots.find(*sandbox.snapshot_id)).purpose !=
            SnapshotPurpose::suspend)
      sandbox.snapshot_id.reset();
    if (comes_up) restart_clocks(sandbox, plan_.step, operation_.arguments);
    if (plan_.step == Step::rollback) sandbox.preemption.reset();
    if (operation_.arguments.is_preemption) sandbox.clocks.checkpoint = now();
    if (plan_.to == SandboxState::suspended && plan_.step != Step::update)
      sandbox.clocks.suspension = now();
    const bool stays_preempted = sandbox.preemption && plan_.to == SandboxState::suspended;
    if (!has_machine(plan_.to) && !stays_preempted) sandbox.cpu_quota.reset();
    if (settles_automatic_failure(sandbox, operation_, plan_)) sandbox.automatic_failure.reset();
    transitions::set_state(records, sandbox, plan_.to);
    Operation operation = operation_;
    transitions::succeed(records, operation, outcome_);
  });
  fault_point("step.recorded");
  if (plan_.to != plan_.from) log::info(id(), " is ", name_of(plan_.to));
}

Task<> OperationRunner::create() {
  fallback_ = SandboxState::failed;
  telemetry::Phases phases{kCreatePhases, span_,
                           operation_.attempts > 1 ? now() : operation_.created_at};
  phases.end("queue");
  std::optional<std::string> digest;
  // It may have taken a slot, which would otherwise stay until the sandbox was deleted.
  co_await on_failure(store_result(boot_new(phases), digest), remove_machine(true));
  phases.end("machine");
  co_await finish([&](Records&, Sandbox& sandbox) {
    sandbox.engine = sandbox_.engine;
    sandbox.template_digest = digest;
    sandbox.snapshot_id.reset();
  });
  phases.end("record");
}

Task<std::string> OperationRunner::boot_new(telemetry::Phases& phases) {
  const SandboxSpec& spec = sandbox_.spec;
  if (spec.snapshot_id) {
    co_await place_for(*spec.snapshot_id, true);
    phases.end("placement");
    co_return co_await ask(node::Restore{id(), tenant(), *spec.snapshot_id});
  }
  const Release release = co_await adopt_template();
  phases.end("template");
  PlacementRequest need{.size = spec.size(), .file_digest = release.file_digest};
  if (spec.engine == sandbox_.engine) need.engine = spec.engine;
  const Node node = co_await place(std::move(need));
  phases.end("placement");
  sandbox_.engine = node.host.engine;
  node::Create request{id(), tenant(), release};
  request.drives = co_await core_.volumes.attach(sandbox_, node);
  request.has_network = spec.network_policy || spec.egress_profiles;
  co_return co_await ask(request);
}

// Finds the template, and gives the sandbox those of its defaults that it has nothing for.
Task<Release> OperationRunner::adopt_template() {
  SandboxSpec& spec = sandbox_.spec;
  const Templates::Found found =
      co_await core_.templates.resolve(sandbox_.org_id, TemplateRef::parse(spec.template_ref));
  SandboxSpec complete = spec;
  found.fill_in(complete);
  if (to_json(complete) != to_json(spec)) {
    spec = complete;
    co_await record_within_quota([&](Records&, Sandbox& sandbox) { sandbox.spec = complete; });
  }
  co_return found.release;
}

Task<> OperationRunner::record_within_quota(Change change) {
  co_await record([&](Records& records, Sandbox& sandbox) {
    const ResourceUsage before = ResourceUsage::of(sandbox);
    change(records, sandbox);
    core_.quotas.require_room(records, sandbox.org_id, ResourceUsage::of(sandbox) - before);
  });
}

Task<> OperationRunner::start() {
  if (!sandbox_.template_digest)
    throw Error(Code::failed_precondition, "the sandbox never ran, and has no disk to start from");
  if (!has_node())
    throw Error(Code::failed_precondition,
                "the node that has the sandbox's disk is lost, or has not joined");
  const PlacementRequest need{.size = sandbox_.spec.size()};
  const Node node = co_await place(need);
  node::Start request{id(), tenant(), sandbox_.engine, *sandbox_.template_digest};
  if (node.host.engine == sandbox_.engine)
    request.drives = co_await core_.volumes.attach(sandbox_, node);
  co_await ask(request);
  co_await finish([](Records&, Sandbox& sandbox) {
    sandbox.cpu_quota.reset();
    sandbox.held_memory_mib.reset();
  });
}

Task<> OperationRunner::update() {
  Arguments wanted = operation_.arguments;
  if (wanted.drops_network_policy || wanted.drops_idle_policy) {
    const TemplateDefaults defaults = co_await core_.templates.defaults_of(
        sandbox_.org_id, TemplateRef::parse(sandbox_.spec.template_ref).name);
    if (wanted.drops_network_policy) wanted.network_policy = defaults.network_policy;
    if (wanted.drops_idle_policy)
      wanted.idle_policy = defaults.idle_policy.value_or(IdlePolicy::standard());
  }
  const bool limits_cpu = wanted.resources.vcpu && co_await machine_runs();
  if (limits_cpu || wanted.resources.memory_mib) {
    co_await record_within_quota([&](Records&, Sandbox& sandbox) {
      if (limits_cpu) sandbox.cpu_quota = wanted.resources.vcpu;
      if (!wanted.resources.memory_mib) return;
      sandbox.held_memory_mib = sandbox.held_memory_mib.value_or(sandbox.spec.size().memory_mib);
      sandbox.spec.resources.memory_mib = wanted.resources.memory_mib;
    });
  }
  if (limits_cpu) co_await ask(node::LimitCpus{id(), *wanted.resources.vcpu});
  if (wanted.network_policy || wanted.drops_network_policy) {
    co_await record(
        [&](Records&, Sandbox& sandbox) { sandbox.spec.network_policy = wanted.network_policy; });
    fallback_.reset();
    if (has_node()) co_await ask(node::RefreshNetwork{id()});
  }
  co_await finish([&](Records&, Sandbox& sandbox) {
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

Task<> OperationRunner::freeze() {
  if (plan_.from == SandboxState::paused) co_return;
  has_frozen_ = true;
  try {
    co_await ask(node::Freeze{id(), sandbox_.engine, operation_.attempts > 1});
  } catch (const Error& error) {
    // The node refuses a machine that it is holding before it pauses it, so there is nothing to
    // undo.
    if (error.code() == Code::no_capacity && operation_.attempts == 1) has_frozen_ = false;
    throw;
  }
  fault_point("machine.frozen");
}

Task<> OperationRunner::thaw() {
  if (!std::exchange(has_frozen_, false)) co_return;
  fallback_ = SandboxState::paused;
  co_await ask(node::Thaw{id(), sandbox_.engine});
  fallback_ = plan_.from;
}

Task<> OperationRunner::pause() {
  co_await on_failure(freeze(), thaw());
  fallback_.reset();
  co_await finish();
}

Task<> OperationRunner::resume() {
  co_await ask(node::Thaw{id(), sandbox_.engine});
  fallback_.reset();
  co_await finish();
}

Task<> OperationRunner::restore() {
  // This changes nothing, but is answered only once the node is through with an earlier attempt.
  if (operation_.attempts > 1 && has_node()) co_await ask(node::Discard{id(), snapshot_id()});
  // One that an earlier attempt brought up has run since, and must not be sent back.
  if (operation_.attempts == 1 || !co_await machine_runs()) {
    co_await place_for(sandbox_.snapshot_id.value(), true);
    co_await ask(node::Restore{id(), tenant(), sandbox_.snapshot_id.value(),
                               sandbox_.preemption.has_value()});
  }
  fallback_.reset();
  // Only a preemption keeps it.
  if (sandbox_.cpu_quota) co_await ask(node::LimitCpus{id(), *sandbox_.cpu_quota});
  co_await finish();
}

Task<> OperationRunner::stop() {
  if (plan_.from == SandboxState::suspended) {
    co_await place_for(sandbox_.snapshot_id.value(), false);
    co_await ask(node::Unpack{id(), sandbox_.snapshot_id.value()});
  }
  fallback_.reset();
  const bool flushes =
      plan_.from == SandboxState::running && operation_.kind == OperationKind::stop_sandbox;
  try {
    co_await ask(node::Stop{id(), flushes});
  } catch (const Error& error) {
    // The node is holding the machine, and has left it as it was.
    if (error.code() == Code::no_capacity) fallback_ = plan_.from;
    throw;
  }
  co_await finish([](Records&, Sandbox& sandbox) { sandbox.snapshot_id.reset(); });
}

// The present is given up only once the snapshot is known to be whole.
Task<> OperationRunner::rollback() {
  if (!operation_.outcome) {
    const Snapshot snapshot = co_await store_.read([&](Records& records) {
      return transitions::find_snapshot(records, sandbox_, operation_.arguments.checkpoint.value());
    });
    // Its disk on a lost node is given up only with that record, too.
    if (!is_node_lost_) co_await place_for(snapshot.id, true);
    Location node = sandbox_.node_id;
    if (is_node_lost_)
      node = (co_await core_.fleet.place(placement_for(snapshot, true))).location();
    co_await core_.fleet.ask(node, node::CheckSnapshot{snapshot.id});
    // From here on it counts as suspended on that snapshot, even if that expires before the next
    // attempt.
    operation_.outcome = {.snapshot_id = snapshot.id};
    operation_.origin = SandboxState::suspended;
    co_await record_within_quota([&](Records& records, Sandbox& sandbox) {
      sandbox.snapshot_id = transitions::find_snapshot(records, sandbox, snapshot.id.str()).id;
      sandbox.last_rollback = {snapshot.id, now()};
      sandbox.cpu_quota.reset();
      sandbox.held_memory_mib = snapshot.size(sandbox.spec).memory_mib;
      sandbox.clocks.suspension = now();
      sandbox.node_id = node;
      records.operations.save(operation_);
    });
    std::tie(sandbox_.node_id, is_node_lost_) = std::pair{node, false};
  }
  outcome_ = *operation_.outcome;
  fallback_.reset();
  co_await remove_machine(false);
  if (operation_.arguments.auto_restart) {
    fallback_ = SandboxState::suspended;
    co_await ask(node::Restore{id(), tenant(), outcome_.snapshot_id.value()});
    fallback_.reset();
    plan_.to = SandboxState::running;
  }
  co_await finish();
}

Task<> OperationRunner::destroy() {
  fallback_.reset();
  co_await remove_machine(true);
  co_await finish();
}

}  // namespace space::control
