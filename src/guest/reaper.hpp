#pragma once

#include <map>
#include <memory>

#include "base/signals.hpp"
#include "base/subprocess.hpp"

namespace space::guest {

// Starts the agent's child processes, and reaps every process that exits. Because the agent is PID
// 1, that includes the guest's orphaned processes.
class Reaper {
 public:
  Reaper();
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  ~Reaper();

  Task<> run();
  // Starts a process and returns its pid. Only one call may be in progress at a time. Starting
  // blocks until the exec, which is slow in a busy guest, so it runs on a separate thread. That
  // thread never exits, because a child that uses PR_SET_PDEATHSIG is signalled when the thread
  // that started it exits.
  Task<pid_t> spawn(const SpawnOptions& options);
  // Calls `on_exit` with the wait status when `pid` exits, or at once if it has exited already.
  // Call this after `spawn` with no co_await in between, or the exit could be missed.
  void watch(pid_t pid, std::function<void(int)> on_exit);

 private:
  struct Spawner;

  Signals signals_{SIGCHLD};
  std::unique_ptr<Spawner> spawner_;
  std::map<pid_t, std::function<void(int)>> watched_;
  bool is_spawning_ = false;
  // The wait statuses of processes that were reaped before `spawn` learnt the new child's pid. The
  // new child may be among them.
  std::map<pid_t, int> ended_while_spawning_;
};

}  // namespace space::guest
