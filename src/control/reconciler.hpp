#pragma once

#include "control/changes.hpp"
#include "model/lifecycle.hpp"
#include "store/store.hpp"
#include "worker/worker.hpp"

namespace space::control {

// Makes each sandbox what the store says it should be. A sandbox with work to do has one task,
// which repeats: decide a step and record that it has begun, do it, record how it ended. Events
// only wake that task and carry nothing, so none can be lost or come too late.
class Reconciler {
 public:
  Reconciler(const Executor& executor, store::Store& store, worker::Worker& worker,
             Changes& changes);

  // Takes up whatever an earlier server left unfinished. New machines run on `runtime`.
  Task<> start(runtime::Runtime& runtime);
  void wake(const SandboxId& id);
  size_t backlog() const { return busy_.size(); }

  // Interrupts the steps in progress, which the next server repeats.
  Task<> stop();
  // After `stop`: ends every machine, keeping its disk, and returns how many there were.
  Task<size_t> stop_machines();

 private:
  struct Decision {
    Step step = Step::rest;
    Sandbox sandbox;
    Operation operation;
  };

  Task<> reconcile(SandboxId id);
  Task<bool> take_step(const SandboxId& id);
  static Decision decide(store::Records& records, const SandboxId& id, bool machine_runs);
  Task<> boot(Decision& decision);
  Task<> until_doomed(const SandboxId& id);
  Task<> destroy(Decision& decision);
  Task<> mourn(const SandboxId& id);
  Task<> record_failure(Decision& decision, Error error);
  Task<> settle_if_running(SandboxId id, SandboxState state, std::optional<std::string> why);
  Task<> purge_now_and_then();

  store::Store& store_;
  worker::Worker& worker_;
  Changes& changes_;
  runtime::Runtime* runtime_ = nullptr;
  std::map<SandboxId, bool> busy_;  // True if it was woken again since its task last looked.
  TaskGroup tasks_;
};

}  // namespace space::control
