#pragma once

#include <map>
#include <memory>

#include "base/signals.hpp"
#include "base/subprocess.hpp"

namespace space::guest {

// Starts the agent's children, and does PID 1's duty: collects every child that ends, our own and
// the orphans alike.
class Reaper {
 public:
  Reaper();
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  ~Reaper();

  Task<> run();
  // One at a time. A start blocks until the exec, which in a busy guest is long, so it runs on
  // another thread. That thread never ends, because a child may ask for a signal when it does.
  Task<pid_t> spawn(const SpawnOptions& options);
  // Call this before the next await after `spawn`. `on_exit` gets the wait status, perhaps at once.
  void watch(pid_t pid, std::function<void(int)> on_exit);

 private:
  struct Spawner;

  Signals signals_{SIGCHLD};
  std::unique_ptr<Spawner> spawner_;
  std::map<pid_t, std::function<void(int)>> watched_;
  bool is_spawning_ = false;
  std::map<pid_t, int> ended_while_spawning_;  // One of them may be the new child.
};

}  // namespace space::guest
