#include "control/reconcile/shutdown.hpp"

#include "control/sandboxes/transitions.hpp"
#include "model/lifecycle.hpp"
#include "node/storage/snapshot_store.hpp"

namespace space::control {

using store::Records;

namespace {

Task<> save_and_mark_suspended(store::Store& store, node::SnapshotStore& snapshots,
                               runtime::Runtime& engine, const Sandbox& sandbox,
                               const SnapshotId& id) {
  node::SnapshotWriter writer = co_await snapshots.capture(engine, sandbox.id, id);
  Snapshot snapshot = Snapshot::of(sandbox, id, SnapshotPurpose::suspend, writer.origin().host(),
                                   writer.origin().size.memory_mib, now());
  const SnapshotSize size = co_await snapshots.commit(id, std::move(writer), sandbox.org_id,
                                                      node::SnapshotStore::Copies::node_and_remote);
  co_await store.write([&](Records& records) {
    records.snapshots.add(snapshot, size);
    Sandbox suspended = sandbox;
    suspended.snapshot_id = id;
    suspended.preemption = {PreemptionReason::shutdown, sandbox.state == SandboxState::running};
    suspended.clocks.suspension = suspended.clocks.checkpoint = now();
    transitions::set_state(records, real_clock(), suspended, SandboxState::suspended);
  });
}

Task<> suspend_directly(store::Store& store, node::NodeCore& core, node::SnapshotStore& snapshots,
                        runtime::Runtime& engine, const Sandbox& sandbox) {
  if (!has_machine(sandbox.state))
    throw Error(Code::conflict, "it is ", public_name(sandbox.state),
                ", which only a server can finish");
  const bool is_running = sandbox.state == SandboxState::running;
  const SnapshotId id = SnapshotId::generate();
  if (is_running) co_await core.pauser.freeze(engine, sandbox.id);
  Task<> undo =
      finally(snapshots.discard(id), is_running ? core.pauser.thaw(engine, sandbox.id) : yield());
  co_await on_failure(save_and_mark_suspended(store, snapshots, engine, sandbox, id),
                      std::move(undo));
  co_await core.table.destroy(sandbox.id);
}

Task<> flush(node::NodeCore& core, node::PressureMonitor& pressure, SandboxId id,
             std::vector<SandboxId>& unflushed) {
  if (co_await pressure.flush_before_stop(id)) co_return;
  // A gVisor sandbox loses nothing, because its writes have already reached the host's kernel.
  const node::MachineConfig config = co_await core.table.config_of(id);
  if (config.engine != Engine::gvisor) unflushed.push_back(id);
}

}  // namespace

Task<> suspend_without_server(store::Store& store, node::NodeCore& core, node::Engines& engines,
                              node::PressureMonitor& pressure, node::SuspendReport& report) {
  node::SnapshotStore snapshots{core, nullptr};
  for (const SandboxId& id : co_await end_unused_machines(&store, core.table)) {
    const Sandbox sandbox = store::referenced(
        co_await store.read([&](Records& records) { return records.sandboxes.find(id); }));
    try {
      const node::Hold exemption = pressure.exempt_from_memory_holds(id);
      co_await suspend_directly(store, core, snapshots, engines.runtime_for(sandbox.engine),
                                sandbox);
      ++report.suspended;
    } catch (const Error& error) {
      report.failures[id] = error.what();
    }
  }
}

Task<std::vector<SandboxId>> end_unused_machines(store::Store* store,
                                                 node::MachineTable& machines) {
  std::vector<SandboxId> running;
  for (const SandboxId& id : co_await offload([&] { return machines.residents(); })) {
    bool is_sandbox = true;
    bool is_slot = false;
    if (store != nullptr) {
      co_await store->read([&](Records& records) {
        is_sandbox = records.sandboxes.find(id).has_value();
        is_slot = records.slots.find(id).has_value();
      });
    }
    const bool runs = machines.is_running(id);
    if (is_slot || (runs && machines.machine(id)->role() != node::MachineRole::in_use)) {
      co_await machines.destroy(id);
    } else if (runs && is_sandbox) {
      running.push_back(id);
    } else {
      // If no sandbox owns the machine, the next server removes its disk.
      co_await machines.stop(id);
    }
  }
  co_return running;
}

Task<std::vector<SandboxId>> flush_machines(store::Store* store, node::NodeCore& core,
                                            node::PressureMonitor& pressure,
                                            std::vector<SandboxId> running) {
  // Skip paused guests. They flushed before they were paused, and could not answer now.
  if (store != nullptr) {
    co_await store->read([&](Records& records) {
      std::erase_if(running, [&](const SandboxId& id) {
        return store::referenced(records.sandboxes.find(id)).state == SandboxState::paused;
      });
    });
  }
  // Flush concurrently, because each guest that does not answer uses up its whole timeout.
  TaskGroup flushes{co_await boost::asio::this_coro::executor};
  std::vector<SandboxId> unflushed;
  for (const SandboxId& id : running)
    flushes.spawn("flushing " + id.str(), flush(core, pressure, id, unflushed));
  co_await finally(flushes.until_below(1), flushes.stop());
  co_return unflushed;
}

Task<> stop_machines(store::Store* store, node::MachineTable& machines,
                     std::vector<SandboxId> running) {
  for (const SandboxId& id : running) co_await machines.stop(id);
  if (store == nullptr) co_return;
  co_await store->write([&](Records& records) {
    for (const SandboxId& id : running)
      transitions::lose_machine(records, real_clock(), id, SandboxState::stopped);
  });
}

}  // namespace space::control
