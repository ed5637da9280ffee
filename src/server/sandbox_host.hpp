#pragma once

#include <optional>

#include "base/signals.hpp"
#include "node/capacity/preemptor.hpp"
#include "node/machines/node_core.hpp"
#include "server/data_dir.hpp"
#include "server/down.hpp"
#include "server/options.hpp"
#include "store/store.hpp"

namespace space::server {

// The part that `space up` and a worker share. It locks the data folder, owns the sandboxes in it,
// and handles the two ways in which a server ends: a signal leaves the sandboxes running, and
// `space down` suspends or stops them.
class SandboxHost {
 public:
  SandboxHost(const Executor& executor, NodeOptions options);

  const NodeOptions& options() const { return options_; }
  const fs::path& data_dir() const { return lock_.path(); }
  // The first call adopts the sandboxes that are running, so make it only after every check that
  // could still refuse to start the server.
  node::NodeCore& core();
  // Returns the best engine that can boot a test guest, or tries only the one that the options
  // name. The result of a test may come from a cache.
  Task<runtime::Runtime*> choose_engine();
  node::Engines& engines() { return engines_.value(); }

  // Runs `work` until a signal or `space down` arrives. `store` is null on a worker, which has no
  // database.
  Task<> serve(Task<> work, store::Store* store);
  // Sets the function that `space down` calls to suspend the sandboxes. It is called while the
  // `work` of `serve` is still running.
  void set_suspend_handler(std::function<Task<node::SuspendReport>()> suspend) {
    suspend_handler_ = std::move(suspend);
  }
  // Suspends or stops the remaining sandboxes, once the server's work has ended or if there was no
  // server. Returns a summary for the user. Throws if sandboxes are left running or have lost
  // writes.
  Task<std::string> shut_down_sandboxes(store::Store* store, DownMode mode);
  // Stops managing the sandboxes and leaves them running. If there are none, it also stops the
  // watchdog, so that nothing of ours stays on the host.
  Task<> detach();

 private:
  node::Engines& load_engines();
  node::Watchdog watchdog();
  Task<std::string> end_sandboxes(store::Store* store, DownMode mode,
                                  node::PressureMonitor& pressure);
  Task<> serve_then_stop(Task<> work, store::Store* store);
  Task<> until_signal();
  Task<> until_down();

  Executor executor_;
  Signals signals_{SIGINT, SIGTERM, SIGHUP};
  DataDirLock lock_;
  NodeOptions options_;
  std::optional<node::NodeCore> core_;
  std::optional<node::Engines> engines_;
  std::optional<Stream> down_client_;
  DownMode down_mode_ = DownMode::suspend;
  std::function<Task<node::SuspendReport>()> suspend_handler_;
  std::optional<node::SuspendReport> suspend_report_;
  std::string down_report_;
};

}  // namespace space::server
