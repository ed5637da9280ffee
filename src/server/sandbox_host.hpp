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

// What `space up` and a worker have in common: a data folder of their own, the sandboxes in it, and
// two ways to end. A signal leaves the sandboxes running, and `space down` suspends or stops them.
class SandboxHost {
 public:
  SandboxHost(const Executor& executor, NodeOptions options);

  const NodeOptions& options() const { return options_; }
  const fs::path& data_dir() const { return lock_.path(); }
  // Adopts the sandboxes, so it comes after whatever could still refuse to start.
  node::NodeCore& core();
  // Boots a guest on each, until one works.
  Task<runtime::Runtime*> choose_engine();
  node::Engines& engines() { return engines_.value(); }

  // Runs `work` until it is told to end. `store` is null for a worker.
  Task<> serve(Task<> work, store::Store* store);
  // How `space down` suspends the sandboxes while `work` still runs.
  void set_suspend_handler(std::function<Task<node::SuspendReport>()> suspend) {
    suspend_handler_ = std::move(suspend);
  }
  // The rest of `space down`, once no server is at work. Returns what to tell the user, or throws
  // if some sandboxes are left running.
  Task<std::string> shut_down_sandboxes(store::Store* store, DownMode mode);
  // Lets go of the sandboxes. If there are none, nothing of ours stays on the host.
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
