#pragma once

#include "control/bus.hpp"
#include "control/fleet.hpp"
#include "store/store.hpp"

namespace space::control {

// Removes the records that have expired, and has the nodes remove the snapshots that no record
// names.
class Collector {
 public:
  Collector(store::Store& store, Bus& bus, Fleet& fleet)
      : store_(store), bus_(bus), fleet_(fleet) {}

  Task<> run();

 private:
  void wake();
  Task<Time> collect(bool thoroughly);

  store::Store& store_;
  Bus& bus_;
  Fleet& fleet_;
  bool woken_ = false;
  bool archive_has_garbage_ = false;
  Notifier wakes_;
};

}  // namespace space::control
