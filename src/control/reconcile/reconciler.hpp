#pragma once

#include <functional>
#include <map>
#include <vector>

#include "control/events/webhook_dispatcher.hpp"
#include "control/pools/warm_pool_manager.hpp"
#include "control/reconcile/deadline_scheduler.hpp"
#include "control/reconcile/operation_runner.hpp"
#include "control/reconcile/snapshot_collector.hpp"

namespace space::control {

// Makes each sandbox what the store says it should be. A sandbox with work to do has one task,
// which repeats: choose a step and record that it has begun, run it, and record how it ended.
// Events only wake that task, which then reads the store, so a lost or late event cannot cause a
// wrong step.
//
// An installation has only one active reconciler. It therefore also runs the other jobs that must
// not run twice: garbage collection, deadlines, warm pools and the delivery of webhooks.
class Reconciler {
 public:
  Reconciler(const Executor& executor, Core& core, const WarmPoolSettings& warm_pools);

  // Starts the background tasks, and resumes whatever an earlier server left unfinished.
  Task<> start();
  // Interrupts the steps in progress, which the next server repeats.
  Task<> stop();

 private:
  using Query = std::function<std::vector<SandboxId>(store::Records&)>;

  void wake(const SandboxId& id);
  Task<> wake_all(Query query);
  Task<> reconcile(SandboxId id);
  Task<bool> take_step(const SandboxId& id, Step& last_step);
  Task<bool> handle_idle(Sandbox sandbox);
  Task<bool> wake_after_shutdown(Sandbox sandbox);
  ClaimedStep claim_next_step(store::Records& records, const SandboxId& id,
                              bool is_machine_running) const;
  Task<> attempt(ClaimedStep claimed, ChangeNotifier::Watch& watch);
  Task<> handle_crash(const Sandbox& sandbox);

  Core& core_;
  store::Store& store_;
  Clock& clock_;
  DeadlineScheduler deadlines_;
  SnapshotCollector collector_;
  WarmPoolManager warm_pools_;
  WebhookDispatcher webhooks_;
  // The sandboxes that have a task. The value is true if the sandbox has been woken again since its
  // task last read the store.
  std::map<SandboxId, bool> active_;
  std::vector<Bus::Subscription> subscriptions_;
  TaskGroup tasks_;
};

}  // namespace space::control
