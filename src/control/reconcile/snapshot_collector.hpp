#pragma once

#include "base/periodic_task.hpp"
#include "control/bus.hpp"
#include "control/nodes/fleet.hpp"
#include "store/store.hpp"

namespace space::control {

// Removes expired records from the store, and has the nodes delete the snapshot files that no
// record refers to.
class SnapshotCollector {
 public:
  SnapshotCollector(store::Store& store, Bus& bus, Fleet& fleet)
      : store_(store), bus_(bus), fleet_(fleet) {}

  Task<> run();

 private:
  Task<> collect();

  store::Store& store_;
  Bus& bus_;
  Fleet& fleet_;
  PeriodicTask task_;
  Time next_full_pass_;
  bool remote_has_garbage_ = false;
};

}  // namespace space::control
