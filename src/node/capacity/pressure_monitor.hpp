#pragma once

#include "node/capacity/pressure_guard.hpp"
#include "node/lease/watchdog.hpp"
#include "node/machines/node_core.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// Runs the PressureGuard inside the server, and records in each Machine whether it is held, which
// means frozen because the node is short of disk space or memory.
class PressureMonitor {
 public:
  // Takes the guard's lock over from the watchdog process. Blocks.
  PressureMonitor(NodeCore& core, const Watchdog& watchdog);

  // Both run the checks until they are cancelled. `run` does the node's housekeeping as well.
  Task<> run();
  Task<> check_periodically();
  // Runs one check now. Returns how long the next one can wait.
  Duration check();
  Task<> until_short_of_memory();

  // Keeps the machine from being held for memory until the result is destroyed. A machine's engine
  // has to run in order to save it.
  [[nodiscard]] Hold exempt_from_memory_holds(const SandboxId& id);
  // Lets a guest that is about to be stopped flush its files, even if it is held for writing too
  // much. Returns false if the guest could not finish because it is frozen, as happens when the
  // disk space becomes critical.
  Task<bool> flush_before_stop(SandboxId id);
  // Releases the guard's lock to the watchdog or another monitor. Call no other method afterwards.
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
