#pragma once

#include <set>

#include "base/async.hpp"
#include "base/files.hpp"

namespace space::guest {

enum class Kernel : uint8_t { linux_vm, gvisor };

// Everything that the sandbox's user runs, as cgroups inside the guest. One parent holds it all to
// the memory and process limits and so keeps room for the agent. Each command has a child of it,
// its tree, which no descendant leaves by forking or calling setsid.
class Workload {
 public:
  explicit Workload(Kernel kernel);

  static void limit_processes(uint32_t limit);
  int64_t task_count() const;
  // Unlike SIGSTOP, this tells no parent, and wakes no process that was stopped. They can still be
  // killed.
  void set_frozen(bool is_frozen) const;

  // How many processes have been ended for lack of memory, by the kernel or by the agent.
  int64_t oom_kills() const;
  void count_oom_kill() { ++agent_oom_kills_; }

  fs::path create_cgroup();
  // For Launch::cgroups.
  static Fd open_cgroup_procs(const fs::path& cgroup);
  static void kill_cgroup(const fs::path& cgroup);
  // Removes the tree, now or once its last process has gone.
  void remove_cgroup_when_empty(const fs::path& cgroup);

 private:
  Kernel kernel_;
  // These two are kept open, since every system call counts when memory is running out.
  Fd task_count_;
  Fd freezer_;
  uint64_t cgroups_created_ = 0;
  std::set<fs::path> to_remove_;
  int64_t agent_oom_kills_ = 0;
};

}  // namespace space::guest
