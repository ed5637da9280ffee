#pragma once

#include <optional>

#include "base/signals.hpp"
#include "cli/data_dir.hpp"
#include "cli/options.hpp"
#include "store/store.hpp"

namespace space::cli {

// What `space up` and a worker have in common: a data folder of their own, the sandboxes in it, and
// two ways to end. A signal leaves the sandboxes running, and `space down` stops them.
class SandboxHost {
 public:
  SandboxHost(const Executor& executor, NodeOptions options);

  const NodeOptions& options() const { return options_; }
  const fs::path& data_dir() const { return lock_.path(); }
  // Adopts the sandboxes, so it comes after whatever could still refuse to start.
  worker::Worker& worker();
  // Boots a guest on each, until one works.
  Task<runtime::Runtime*> choose_engine();
  worker::Engines& engines() { return engines_.value(); }

  // Runs `work` until it is told to end. `store` is null for a worker.
  Task<> serve(Task<> work, store::Store* store);
  // Returns what to tell the user.
  Task<std::string> stop_sandboxes(store::Store* store);

 private:
  Task<> serve_then_stop(Task<> work, store::Store* store);
  Task<> until_signal();
  Task<> until_down();

  Executor executor_;
  Signals signals_{SIGINT, SIGTERM, SIGHUP};
  DataDirLock lock_;
  NodeOptions options_;
  std::optional<worker::Worker> worker_;
  std::optional<worker::Engines> engines_;
  std::optional<Stream> down_caller_;
  std::string down_report_;
};

}  // namespace space::cli
