// The steps that take a snapshot. The order is always: freeze, save, sync, record, and only then
// let go of anything.
#include "base/fault.hpp"
#include "control/reconcile/operation_runner.hpp"
#include "control/sandboxes/transitions.hpp"

namespace space::control {

using store::Records;

namespace {

void require_room_for(Records& records, const Sandbox& sandbox,
                      const std::optional<std::string>& name) {
  const std::vector<Snapshot> kept = transitions::listed_snapshots(records, sandbox);
  if (name && std::ranges::count(kept, name, &Snapshot::name) > 0)
    throw Error(Code::conflict, "the sandbox has a checkpoint named ", quote(*name), " already");
  if (std::cmp_greater_equal(
          std::ranges::count(kept, SnapshotPurpose::checkpoint, &Snapshot::purpose),
          kMaxCheckpoints))
    throw Error(Code::conflict, "the sandbox has ", kMaxCheckpoints,
                " checkpoints, which is the limit: delete one first");
}

void thin_out_periodic(Records& records, const Sandbox& sandbox) {
  int64_t room = sandbox.periodic.value_or(PeriodicCheckpoints{}).keep;
  for (const Snapshot& snapshot : transitions::listed_snapshots(records, sandbox)) {
    if (snapshot.purpose == SnapshotPurpose::periodic && --room < 0)
      transitions::expire(records, snapshot);
  }
}

}  // namespace

Task<bool> OperationRunner::has_snapshot() {
  if (operation_.attempts == 1) co_return false;
  co_return co_await store_.read(
      [&](Records& records) { return records.snapshots.find(snapshot_id()).has_value(); });
}

Task<> OperationRunner::undo_snapshot() {
  // The draft goes first, since a full disk would keep the guest from going on.
  if (!may_be_recorded_) co_await finally(tell(node::Discard{id(), snapshot_id()}), thaw());
}

Task<> OperationRunner::take_snapshot(SnapshotPurpose purpose, Change change) {
  co_await on_failure(save_and_record(purpose, change), undo_snapshot());
  fallback_.reset();
  fault_point("snapshot.recorded");
}

Task<> OperationRunner::save_and_record(SnapshotPurpose purpose, const Change& change) {
  co_await freeze();
  const Time frozen_at = now();
  const node::Captured captured = co_await ask(node::Capture{id(), sandbox_.engine, snapshot_id()});
  Snapshot snapshot =
      Snapshot::of(sandbox_, snapshot_id(), purpose, captured.host, captured.memory_mib, frozen_at);
  snapshot.name = operation_.arguments.checkpoint;

  if (purpose != SnapshotPurpose::suspend) {
    co_await thaw();
    co_await record([&](Records& records, Sandbox& sandbox) {
      transitions::set_state(records, sandbox, plan_.to);
    });
  }
  snapshot.size_bytes =
      co_await ask(node::Secure{id(), snapshot.id, purpose == SnapshotPurpose::fork});
  fault_point("snapshot.secured");

  if (const auto retention = operation_.arguments.retention)
    snapshot.expires_at = now() + *retention;
  try {
    co_await record([&](Records& records, Sandbox& sandbox) {
      records.snapshots.save(snapshot);
      change(records, sandbox);
    });
  } catch (const Error& error) {
    may_be_recorded_ = is_outage(error);
    throw;
  }
}

Task<> OperationRunner::suspend() {
  outcome_.snapshot_id = snapshot_id();
  if (!co_await has_snapshot())
    co_await take_snapshot(SnapshotPurpose::suspend, [&](Records&, Sandbox& sandbox) {
      sandbox.snapshot_id = snapshot_id();
    });
  fallback_.reset();
  co_await remove_machine(false);
  co_await finish();
}

Task<> OperationRunner::checkpoint() {
  outcome_.snapshot_id = snapshot_id();
  const bool is_periodic = operation_.arguments.automatic;
  if (operation_.arguments.is_keepsake && !co_await has_snapshot()) {
    constexpr size_t kMaxStandaloneSnapshots = 1000;
    if (co_await store_.read([&](Records& records) {
          return records.snapshots.list_standalone(sandbox_.org_id).size();
        }) >= kMaxStandaloneSnapshots)
      throw Error(Code::conflict, "the organisation has ", kMaxStandaloneSnapshots,
                  " snapshots, which is the limit: delete one first");
    co_await take_snapshot(SnapshotPurpose::keepsake, thin_out_periodic);
  } else if (!co_await has_snapshot()) {
    if (!is_periodic)
      co_await store_.read([&](Records& records) {
        require_room_for(records, sandbox_, operation_.arguments.checkpoint);
      });
    co_await take_snapshot(is_periodic ? SnapshotPurpose::periodic : SnapshotPurpose::checkpoint,
                           thin_out_periodic);
  }
  co_await finish();
}

Task<> OperationRunner::fork() {
  const auto add_children = [&](Records& records, Sandbox& parent) {
    Sandbox child{.org_id = parent.org_id,
                  .spec = parent.spec,
                  .engine = parent.engine,
                  .sealed_env = parent.sealed_env};
    child.spec.snapshot_id = snapshot_id();
    child.node_id = parent.node_id;  // Which alone has that snapshot.
    if (auto& lease = child.spec.lease)
      lease->term = operation_.arguments.lease_term.value_or(lease->term);
    core_.egress.admit(records, child.org_id, child.spec.network_policy);
    child.spec.resources = store::referenced(records.snapshots.find(snapshot_id())).resources;
    core_.quotas.require_room(records, child.org_id,
                              ResourceUsage::of(child) * operation_.arguments.count);
    Outcome& outcome = operation_.outcome.emplace();
    for (int64_t i = 0; i < operation_.arguments.count; ++i)
      outcome.children.push_back({transitions::admit(records, child).sandbox_id});
    records.operations.save(operation_);
  };
  if (!operation_.outcome) {
    co_await take_snapshot(SnapshotPurpose::fork, add_children);
  }
  fallback_.reset();
  for (const Child& child : operation_.outcome->children)
    core_.changes.publish_work(child.sandbox_id);
  for (const Child& child : operation_.outcome->children)
    outcome_.children.push_back(co_await until_started(child.sandbox_id));
  co_await finish();
}

Task<Child> OperationRunner::until_started(SandboxId child) {
  for (ChangeNotifier::Watch watch{core_.changes, child};; co_await watch.next()) {
    const auto found =
        co_await store_.read([&](Records& records) { return records.sandboxes.find(child); });
    if (!found) co_return Child{child, SandboxState::deleted};
    if (found->state != SandboxState::creating && found->state != SandboxState::starting)
      co_return Child{child, found->state, found->failure};
  }
}

}  // namespace space::control
