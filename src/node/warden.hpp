#pragma once

#include "base/time.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// Sandboxes outlive their worker, so something else must hold them to its lease. The warden is a
// process that outlives it too, and freezes them all while the time in one file has passed.
class Warden {
 public:
  // It goes on through a suspend of the host, and is never set.
  static Duration clock();

  Warden(const fs::path& data_dir, runtime::Cgroup sandboxes);

  // Starts the process, in the place of any that an earlier worker left.
  void post() const;
  bool is_at_post() const { return !own_group().processes().empty(); }
  void dismiss() const { own_group().destroy(); }

  void allow_until(Duration time) const;
  // Freezes them if the time has passed. Returns when to look again.
  Duration enforce() const;
  // Of the process itself. Returns when the data folder has been removed.
  void keep_watch() const;

 private:
  runtime::Cgroup own_group() const { return sandboxes_.child("warden"); }
  Fd lock() const;

  fs::path data_dir_;
  runtime::Cgroup sandboxes_;
};

}  // namespace space::node
