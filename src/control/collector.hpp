#pragma once

#include "store/store.hpp"
#include "worker/snapshots.hpp"

namespace space::control {

// Removes the records that have expired, and the snapshots that no record names. Nothing else
// removes a finished snapshot, so no crash can lose one that is still wanted.
class Collector {
 public:
  Collector(store::Store& store, worker::Snapshots& snapshots)
      : store_(store), snapshots_(snapshots) {}

  void wake();
  Task<> run();

 private:
  Task<Time> collect(bool thoroughly);

  store::Store& store_;
  worker::Snapshots& snapshots_;
  bool woken_ = false;
  bool archive_has_garbage_ = false;
  Notifier wakes_;
};

}  // namespace space::control
