#include "control/reconcile/step_context.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"
#include "control/events/announce.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control {

using store::Records;

namespace {

// Whether the success of `done` makes the sandbox's `automatic_failure` out of date. It does if the
// failed action has now succeeded, the sandbox has gained or lost its machine, or its idle policy
// or its periodic checkpoints have been changed.
bool clears_automatic_failure(const Sandbox& sandbox, const Operation& done,
                              const Transition& plan) {
  if (!sandbox.automatic_failure) return false;
  if (plan.step == Step::update)
    return done.kind != OperationKind::update_sandbox || done.arguments.idle_policy ||
           done.arguments.drops_idle_policy;
  return sandbox.automatic_failure->action == verb_of(done.kind) ||
         has_machine(plan.from) != has_machine(plan.to);
}

// Restarts the idle timers and the time to live of a sandbox that begins to run at `time`.
void restart_timers(Sandbox& sandbox, Step step, const Arguments& arguments, Time time) {
  const ActivityTimes before =
      std::exchange(sandbox.clocks, {.access = time, .command = time, .checkpoint = time});
  // The server wakes a preempted sandbox to see whether it is still idle, and that is not a use.
  if (arguments.automatic && sandbox.preemption &&
      sandbox.preemption->reason == PreemptionReason::memory)
    sandbox.clocks = before;
  const std::optional<TimeToLive>& lease = sandbox.spec.lease;
  if (!lease) return;
  if (!sandbox.was_preempted_while_running()) {
    sandbox.clocks.lease_end =
        time + std::max<Duration>(lease->term, step == Step::create ? 0s : TimeToLive::kMinRenewal);
    return;
  }
  // A preemption does not renew the time to live, and time in which the server was down does not
  // count against it.
  sandbox.clocks.lease_end = before.lease_end;
  if (sandbox.preemption.value().reason == PreemptionReason::shutdown)
    sandbox.clocks.lease_end += time - before.suspension;
}

}  // namespace

Task<bool> StepContext::is_machine_running() {
  if (!has_node()) co_return false;
  co_return (co_await ask(node::Inspect{id()})).is_running;
}

Task<std::string> StepContext::restore(SnapshotId snapshot, bool may_preempt) {
  node::Restored restored =
      co_await ask(node::Restore{id(), guest_config(), snapshot, may_preempt});
  outcome.restarted_containers = std::move(restored.containers);
  co_return restored.digest;
}

Task<> StepContext::thaw() {
  outcome.restarted_containers = co_await ask(node::Thaw{id(), sandbox.engine});
}

Task<> StepContext::remove_machine(Removal removal) {
  if (!has_node()) co_return;
  const bool is_permanent = removal == Removal::permanent;
  // The guest flushes its writes first if it has volumes, because they outlive the sandbox.
  const bool flushes = is_permanent && sandbox.spec.volume_mounts;
  // In a cluster the sandbox may never return to this node, so its log moves to the database.
  const bool keeps_egress_log = !is_permanent && !sandbox.node_id;
  if (!is_permanent && sandbox.node_id) co_await core.egress.store_log(sandbox);
  co_await ask(node::Destroy{id(), flushes, keeps_egress_log});
}

Task<Node> StepContext::place(PlacementRequest request) {
  request.machine = id();
  request.required = sandbox.node_id;
  co_await core.volumes.constrain_placement(sandbox, request);
  for (;;) {
    const Node node = co_await core.fleet.place(request);
    if (node.location() == sandbox.node_id) co_return node;
    bool is_placed = false;
    co_await write([&](Records& records, Sandbox& stored) {
      // The fleet's view may be stale, so check that the node has not just been cordoned.
      is_placed = !filter_node(request, store::referenced(records.nodes.find(node.id)));
      if (!is_placed) return;
      stored.node_id = node.id;
      ++stored.generation;
    });
    if (is_placed) {
      core.changes.publish_progress(id());
      sandbox.node_id = node.id;
      ++sandbox.generation;
      co_return node;
    }
    co_await core.fleet.refresh();
  }
}

Task<> StepContext::place_for(SnapshotId snapshot, SnapshotPart part) {
  const Snapshot saved = store::referenced(co_await core.store.look_up(
      [&](Records& records) { return records.snapshots.find(snapshot); }));
  co_await place(placement_for(saved, part));
}

PlacementRequest StepContext::placement_for(const Snapshot& snapshot, SnapshotPart part) const {
  PlacementRequest request{
      .machine = id(), .size = snapshot.size(sandbox.spec), .preferred = snapshot.node_id};
  if (snapshot.host && !core.fleet.is_node({})) request.engine = snapshot.host->engine;
  if (part == SnapshotPart::memory_and_disk) request.saved_on = snapshot.host;
  return request;
}

Task<> StepContext::write(Change change) {
  co_await core.store.write([&](Records& records) {
    Sandbox stored = store::referenced(records.sandboxes.find(id()));
    if (stored.generation != sandbox.generation)
      throw rpc::unreachable("the sandbox has been given to another node");
    change(records, stored);
    records.sandboxes.save(stored);
  });
}

Task<> StepContext::record(Change change) {
  co_await write(std::move(change));
  core.changes.publish(id());
}

Task<> StepContext::record_within_quota(Change change) {
  co_await record([&](Records& records, Sandbox& stored) {
    const ResourceUsage before = ResourceUsage::of(stored);
    change(records, stored);
    core.quotas.require_room(records, stored.org_id, ResourceUsage::of(stored) - before);
  });
}

Task<> StepContext::report_waiting_for(std::optional<std::string> what) {
  if (std::exchange(operation.waiting_for, what) == what) co_return;
  co_await write([&](Records& records, Sandbox&) {
    // A delete may have cancelled the operation meanwhile, so only this one field is written.
    Operation stored = store::referenced(records.operations.find(operation.id));
    stored.waiting_for = what;
    records.operations.save(stored);
  });
}

Task<> StepContext::finish(Change change) {
  fault_point("step.done");
  const bool begins_to_run =
      plan.to == SandboxState::running && (plan.from != plan.to || plan.step == Step::rollback);
  outcome.state = plan.to;
  co_await record([&](Records& records, Sandbox& stored) {
    if (change) change(records, stored);
    // A suspend's snapshot stays referenced, so that the sandbox can be recovered from it. Every
    // other kind of snapshot has its own retention.
    if (begins_to_run && stored.snapshot_id &&
        store::referenced(records.snapshots.find(*stored.snapshot_id)).purpose !=
            SnapshotPurpose::suspend)
      stored.snapshot_id.reset();
    if (begins_to_run) restart_timers(stored, plan.step, operation.arguments, core.clock.now());
    if (plan.step == Step::rollback) stored.preemption.reset();
    if (operation.arguments.is_preemption) stored.clocks.checkpoint = core.clock.now();
    if (plan.to == SandboxState::suspended && plan.step != Step::update)
      stored.clocks.suspension = core.clock.now();
    const bool stays_preempted = stored.preemption && plan.to == SandboxState::suspended;
    if (!has_machine(plan.to) && !stays_preempted) stored.cpu_quota.reset();
    if (clears_automatic_failure(stored, operation, plan)) stored.automatic_failure.reset();
    transitions::enter_state(records, core.clock, stored, plan.to);
    Operation finished = operation;
    transitions::succeed(records, core.clock, finished, outcome);
    announce::success(records, stored, finished);
  });
  fault_point("step.recorded");
  if (plan.to != plan.from) log::info(id(), " is ", name_of(plan.to));
}

}  // namespace space::control
