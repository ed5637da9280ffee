// What `space down` does once no reconciler is at work.
#pragma once

#include "node/capacity/preemptor.hpp"
#include "node/machines/engines.hpp"
#include "node/machines/node_core.hpp"
#include "store/store.hpp"

namespace space::control {

// Suspends the sandboxes of a single machine whose server is not running, and adds them to
// `report`. Their snapshots stay on the node, since only the server knows its blob store.
Task<> suspend_without_server(store::Store& store, node::NodeCore& core, node::Engines& engines,
                              node::PressureMonitor& pressure, node::SuspendReport& report);

// Ends the machines that run no one's processes, such as those of pools. Returns the running
// sandboxes that are left. `store` is null on a worker.
Task<std::vector<SandboxId>> end_unused_machines(store::Store* store, node::MachineTable& machines);

// Ends the machines of those sandboxes, and keeps their disks. With no `store`, the next server
// finds them failed.
Task<> stop_machines(store::Store* store, node::MachineTable& machines,
                     std::vector<SandboxId> running);

// Asks each guest to write its files to disk. Returns the VMs that were frozen, and so could not.
Task<std::vector<SandboxId>> flush_machines(store::Store* store, node::NodeCore& core,
                                            node::PressureMonitor& pressure,
                                            std::vector<SandboxId> running);

}  // namespace space::control
