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

  void limit_processes(uint32_t limit);
  // gVisor's cgroups limit neither memory nor the trees together, and the host's limits would end
  // the whole sandbox. So there, this watches both, and ends the largest process or tree in time.
  Task<> guard();
  // How many processes have been ended for lack of memory.
  int64_t memory_kills() const;
  // True if the agent is the only process.
  bool is_empty() const;

  fs::path make_tree();
  // The tree that `pid` is in.
  fs::path tree_of(pid_t pid) const;
  // For Launch::cgroups.
  static Fd open_membership(const fs::path& tree);
  static Task<> kill_tree(fs::path tree);
  // What gVisor leaves undone when a terminal changes: signals every process of the tree that is
  // in the session of `leader`.
  void signal_for_terminal(const fs::path& tree, pid_t leader, int signal) const;
  // Removes the tree, now or once its last process has gone.
  void retire_tree(const fs::path& tree);

 private:
  void free_memory(int64_t shortfall);
  fs::path largest_tree() const;

  Kernel kernel_;
  fs::path root_;
  uint32_t process_limit_ = 0;
  uint64_t trees_made_ = 0;
  std::set<fs::path> trees_;
  std::set<fs::path> retired_;
  int64_t guard_kills_ = 0;
  Time last_kill_;
  int64_t last_shortfall_ = 0;
  Notifier tree_made_;
};

}  // namespace space::guest
