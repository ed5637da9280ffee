#pragma once

#include <set>

#include "base/async.hpp"
#include "base/files.hpp"

namespace space::guest {

// The kernel that the agent runs on: Linux in a VM, or gVisor.
enum class Kernel : uint8_t { linux_vm, gvisor };

// Manages the cgroups inside the guest that contain all of the user's processes. One parent cgroup
// enforces the process limit and, in a VM, the memory limit, which keeps resources free for the
// agent. Each command gets a child cgroup, which its descendants cannot leave by forking or calling
// setsid.
class Workload {
 public:
  explicit Workload(Kernel kernel);

  void limit_processes(uint32_t limit);
  int64_t task_count() const;
  // Freezes or thaws all of the user's processes with the cgroup freezer. Unlike SIGSTOP and
  // SIGCONT, this is invisible to their parents, and does not resume a process that was stopped
  // before. Frozen processes can still be killed.
  void set_frozen(bool is_frozen) const;

  // Returns how many processes the kernel or the agent has killed for lack of memory.
  int64_t oom_kills() const;
  void count_oom_kill() { ++agent_oom_kills_; }

  // Creates the cgroup for one command, and returns its path.
  fs::path create_cgroup();
  // Opens the file through which a new process joins the cgroup, for SpawnOptions::cgroups.
  static Fd open_cgroup_procs(const fs::path& cgroup);
  static void kill_cgroup(const fs::path& cgroup);
  // Removes the cgroup if it is empty. Otherwise each later call tries to remove it again.
  void remove_cgroup_when_empty(const fs::path& cgroup);

 private:
  Kernel kernel_;
  // These files stay open so that the OOM killer needs as few system calls as possible, since it is
  // racing against processes that are filling memory.
  Fd task_count_;
  Fd freezer_;
  uint32_t process_limit_ = 0;
  uint64_t cgroups_created_ = 0;
  std::set<fs::path> to_remove_;
  int64_t agent_oom_kills_ = 0;
};

}  // namespace space::guest
