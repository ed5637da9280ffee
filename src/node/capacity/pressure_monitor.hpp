#pragma once

#include "node/capacity/pressure_guard.hpp"
#include "node/lease/watchdog.hpp"
#include "node/machines/worker.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// Runs the pressure guard inside the server, and tells each machine whether it is held.
class PressureMonitor {
 public:
  // Takes the guard over from the warden. Blocks.
  PressureMonitor(Worker& worker, const Watchdog& watchdog);

  Task<> run();
  // Checks now, and not when the next check is due.
  Duration check();
  Task<> until_short_of_memory();

  // The machine is not held for memory until the result is dropped. It has to run to be saved.
  [[nodiscard]] Hold exempt_from_memory_holds(const SandboxId& id);

 private:
  bool is_exempt(const SandboxId& id, Shortage shortage) const;
  void tell_machines();
  Task<> keep_checking();
  Task<> run_housekeeping();

  Worker& worker_;
  const Watchdog& watchdog_;
  Fd lock_;
  InUse<SandboxId> exemptions_;
  PressureGuard guard_;
  Notifier checked_;
};

}  // namespace space::node
