#pragma once

#include "base/time.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// Sandboxes outlive their server, so something else must watch them meanwhile. The warden is a
// process that outlives it too. It runs the pressure guard while no server does, and on a worker it
// freezes all sandboxes while the lease, which is a time in one file, has run out.
class Watchdog {
 public:
  // It goes on through a suspend of the host, and is never set.
  static Duration clock();

  Watchdog(fs::path data_dir, runtime::Cgroup sandboxes, int64_t node_memory_mib)
      : data_dir_(std::move(data_dir)),
        sandboxes_(std::move(sandboxes)),
        node_memory_mib_(node_memory_mib) {}

  // Starts the process, in the place of any that an earlier worker left.
  void start() const;
  bool is_running() const { return !own_cgroup().processes().empty(); }
  void stop() const { own_cgroup().destroy(); }
  void stop_if_no_sandboxes() const;

  void allow_until(Duration time) const;
  // A server that is not a worker needs no lease, and has all the time there is.
  Duration lease_left() const;
  // Freezes them if the time has passed. Returns when to look again.
  Duration enforce() const;
  // Of the process itself. Returns when the data folder has been removed.
  void run() const;

 private:
  runtime::Cgroup own_cgroup() const { return sandboxes_.child("warden"); }
  Fd lock() const;

  fs::path data_dir_;
  runtime::Cgroup sandboxes_;
  int64_t node_memory_mib_;
};

}  // namespace space::node
