#pragma once

#include "node/api/callbacks.hpp"
#include "node/capacity/pressure_monitor.hpp"

namespace space::node {

// The result of suspending all of a node's sandboxes for `space down`.
struct SuspendReport {
  size_t suspended = 0;
  // For each sandbox that is still running, the reason why.
  std::map<SandboxId, std::string> failures;
};

// Asks the control plane to suspend sandboxes when the node needs it: to free memory, or to shut
// down.
class Preemptor {
 public:
  // `calls` is this node's own RPC table, which the preemptor uses to destroy pool slots.
  Preemptor(MachineTable& table, PressureMonitor& monitor, rpc::Peer& control_plane,
            rpc::Peer& calls)
      : table_(table), monitor_(monitor), control_plane_(control_plane), calls_(calls) {}

  // The background loop that frees memory whenever the node is short of it.
  Task<> run();
  // Frees memory for a machine that is waiting to start, by destroying a pool slot or, if
  // `may_preempt` is set, suspending an idle sandbox. Returns false if nothing could be freed.
  Task<bool> make_room(bool may_preempt);
  Task<SuspendReport> suspend_all();

 private:
  Task<bool> evict_pool_slot();
  Task<bool> suspend_first_of(std::vector<SandboxId> candidates);
  Task<> suspend_round(const std::vector<SandboxId>& ids, TaskGroup& suspends,
                       SuspendReport& report);
  Task<> suspend_for_shutdown(SandboxId id, SuspendReport& report);
  std::vector<SandboxId> longest_idle_first() const;

  MachineTable& table_;
  PressureMonitor& monitor_;
  rpc::Peer& control_plane_;
  rpc::Peer& calls_;
};

}  // namespace space::node
