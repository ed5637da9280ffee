#pragma once

#include "node/api/callbacks.hpp"
#include "node/capacity/pressure_monitor.hpp"

namespace space::node {

// What `space down` has done with a node's sandboxes.
struct SuspendReport {
  size_t suspended = 0;
  std::map<SandboxId, std::string> failures;  // Why each of these is still running.
};

// Has the control plane suspend sandboxes for the node's own sake: to free memory, or to shut down.
class Preemptor {
 public:
  // `calls` are the node's own, through which it destroys the pool slots that it gives up.
  Preemptor(MachineTable& table, PressureMonitor& monitor, rpc::Peer& control_plane,
            rpc::Peer& calls)
      : table_(table), monitor_(monitor), control_plane_(control_plane), calls_(calls) {}

  // Frees memory whenever the node is short of it.
  Task<> run();
  // For a machine that waits to start. Returns false if nothing could be freed.
  Task<bool> make_room(bool may_preempt);
  Task<SuspendReport> suspend_all();

 private:
  Task<bool> evict_pool_slot();
  Task<bool> suspend_first_of(std::vector<SandboxId> candidates);
  Task<> suspend_for_shutdown(SandboxId id, SuspendReport& report);
  std::vector<SandboxId> longest_idle_first() const;

  MachineTable& table_;
  PressureMonitor& monitor_;
  rpc::Peer& control_plane_;
  rpc::Peer& calls_;
};

}  // namespace space::node
