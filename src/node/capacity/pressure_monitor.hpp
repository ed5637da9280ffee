#pragma once

#include "node/capacity/pressure_guard.hpp"
#include "node/lease/watchdog.hpp"
#include "node/machines/node_core.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// Runs the pressure guard inside the server, and tells each machine whether it is held.
class PressureMonitor {
 public:
  // Takes the guard over from the warden. Blocks.
  PressureMonitor(NodeCore& core, const Watchdog& watchdog);

  // Until cancelled. `run` does the node's housekeeping as well.
  Task<> run();
  Task<> keep_checking();
  // Checks now, and not when the next check is due.
  Duration check();
  Task<> until_short_of_memory();

  // The machine is not held for memory until the result is dropped. It has to run to be saved.
  [[nodiscard]] Hold exempt_from_memory_holds(const SandboxId& id);
  // Lets a guest that is about to end write out its files, even if it has been held for writing too
  // much. It is held again only if the disk space turns critical, and then this returns false.
  Task<bool> flush_for_the_last_time(SandboxId id);
  // Leaves the guard to the watchdog, or to another monitor. Nothing else may be called afterwards.
  void release_guard() { lock_ = Fd{}; }

 private:
  Hold exempt(InUse<SandboxId>& exemptions, const SandboxId& id);
  bool is_exempt(const SandboxId& id, Shortage shortage, bool is_critical) const;
  void update_machines();
  Task<> run_housekeeping();

  NodeCore& core_;
  const Watchdog& watchdog_;
  Fd lock_;
  InUse<SandboxId> memory_exemptions_;
  InUse<SandboxId> disk_exemptions_;
  PressureGuard guard_;
  Notifier checked_;
};

}  // namespace space::node
