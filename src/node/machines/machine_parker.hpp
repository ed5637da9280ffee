#pragma once

#include "node/machines/machine_launcher.hpp"

namespace space::node {

// Parks the machines of warm pools. A parked machine has booted and is frozen, so it uses no CPU
// until a new sandbox takes it over.
class MachineParker {
 public:
  MachineParker(MachineTable& table, MachineLauncher& launcher)
      : table_(table), launcher_(launcher) {}

  // Freezes a machine that has just been created for a pool, and records its fingerprint.
  Task<> park(runtime::Runtime& runtime, BootRequest request);
  // Returns true if the machine is parked, and a machine created now would be the same.
  Task<bool> is_current_slot(runtime::Runtime& runtime, SandboxId id);
  // Resumes the parked machine that has the request's id, and gives it the request's identity.
  // Returns false if there is no such machine, or it has another image or size, or it fails.
  Task<bool> unpark(runtime::Runtime& runtime, BootRequest request);

 private:
  MachineTable& table_;
  MachineLauncher& launcher_;
};

}  // namespace space::node
