#pragma once

#include <map>

#include "control/attempt.hpp"
#include "control/collector.hpp"
#include "control/timekeeper.hpp"

namespace space::control {

// Makes each sandbox what the store says it should be. A sandbox with work to do has one task,
// which repeats: decide a step and record that it has begun, do it, record how it ended. Events
// only wake that task and carry nothing, so none can be lost or come too late.
class Reconciler {
 public:
  Reconciler(const Executor& executor, store::Store& store, Changes& changes, Activity& activity,
             Machinery node);

  // Takes up whatever an earlier server left unfinished.
  Task<> start();
  void wake(const SandboxId& id);
  void collect() { collector_.wake(); }

  // Interrupts the steps in progress, which the next server repeats.
  Task<> stop();

 private:
  struct Decision {
    Transition plan;
    Sandbox sandbox;
    Operation operation;
  };

  Task<> reconcile(SandboxId id);
  Task<bool> take_step(const SandboxId& id);
  Task<> wake_all(std::vector<SandboxId> ids);
  Decision decide(store::Records& records, const SandboxId& id, bool machine_runs) const;
  bool is_within_quota(store::Records& records, const Decision& decision) const;
  Task<> attempt(Decision decision);
  Task<> until_doomed(const SandboxId& id);
  Task<> mourn(const SandboxId& id);

  store::Store& store_;
  Changes& changes_;
  Activity& activity_;
  Machinery node_;
  Timekeeper timekeeper_;
  Collector collector_;
  std::map<SandboxId, bool> busy_;  // True if it was woken again since its task last looked.
  TaskGroup tasks_;
};

// With no reconciler at work: ends every machine, keeping its disk, and returns how many there
// were.
Task<size_t> stop_machines(store::Store& store, worker::Worker& worker);

}  // namespace space::control
