// What `space down` does to the machines on this host when no reconciler is running.
#pragma once

#include "node/capacity/preemptor.hpp"
#include "node/machines/engines.hpp"
#include "node/machines/node_core.hpp"
#include "store/store.hpp"

namespace space::control {

// Suspends the sandboxes of a single-host installation whose server is not running, and adds the
// results to `report`. The snapshots stay on the node, because only the server knows the blob
// store's settings.
Task<> suspend_without_server(store::Store& store, node::NodeCore& core, node::Engines& engines,
                              node::PressureMonitor& pressure, node::SuspendReport& report);

// Ends the machines that have exited or belong to no sandbox, such as those of warm pools. Returns
// the sandboxes that remain, whether running or paused. `store` is null on a cluster's worker,
// which has no database.
Task<std::vector<SandboxId>> end_unused_machines(store::Store* store, node::MachineTable& machines);

// Stops the machines of the `running` sandboxes, and keeps their disks. If `store` is null, nothing
// is recorded, and the next server marks those sandboxes as failed.
Task<> stop_machines(store::Store* store, node::MachineTable& machines,
                     std::vector<SandboxId> running);

// Asks each guest to write its cached files to disk. Returns the VMs that could not, because they
// were frozen.
Task<std::vector<SandboxId>> flush_machines(store::Store* store, node::NodeCore& core,
                                            node::PressureMonitor& pressure,
                                            std::vector<SandboxId> running);

}  // namespace space::control
