#pragma once

#include "base/time.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// Controls the watchdog process. Sandboxes keep running when their server exits, so a separate
// process watches them meanwhile. It runs the PressureGuard while no server does. On a cluster's
// worker it also freezes all sandboxes once the lease has expired. It reads the lease's end from a
// file. The process's subcommand and cgroup are named "warden".
class Watchdog {
 public:
  // Reads CLOCK_BOOTTIME, which keeps counting while the host is suspended and cannot be adjusted.
  static Duration clock();

  Watchdog(fs::path data_dir, runtime::Cgroup sandboxes, int64_t node_memory_mib)
      : data_dir_(std::move(data_dir)),
        sandboxes_(std::move(sandboxes)),
        node_memory_mib_(node_memory_mib) {}

  // Starts the watchdog process, replacing any that an earlier server left running.
  void start() const;
  bool is_running() const { return !own_cgroup().processes().empty(); }
  void stop() const { own_cgroup().destroy(); }
  void stop_if_no_sandboxes() const;

  // Writes the end of the lease, as a value of `clock`, to the lease file.
  void allow_until(Duration time) const;
  // Returns the time until the lease expires. A server that has not joined a cluster needs no
  // lease, and gets Duration::max().
  Duration lease_left() const;
  // Freezes all sandboxes if the lease has expired. Returns how long to wait before the next call.
  Duration enforce() const;
  // The main loop of the watchdog process. Returns when the data folder has been removed.
  void run() const;

 private:
  runtime::Cgroup own_cgroup() const { return sandboxes_.child("warden"); }
  Fd lock() const;

  fs::path data_dir_;
  runtime::Cgroup sandboxes_;
  int64_t node_memory_mib_;
};

}  // namespace space::node
