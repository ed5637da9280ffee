#pragma once

#include "base/stream.hpp"

namespace space::runtime {

// Returns a pidfd, or an empty Fd if the process does not exist. A pidfd keeps referring to the
// same process even after its pid is reused, so it is safe to signal.
Fd open_process(pid_t pid);
void signal_process(int pidfd, int signal);
void kill_process(int pidfd);

// A handle to an engine's main process, which this server or an earlier one started. Destroying the
// handle leaves the process running, because sandboxes outlive the server.
class EngineProcess {
 public:
  explicit EngineProcess(pid_t pid);

  pid_t pid() const { return pid_; }
  bool has_ended() const;
  Task<> until_ended();
  void kill() const { kill_process(pidfd_.fd()); }
  // Reaps the process after it has ended, and returns how it ended, such as "exited with status 1"
  // or "was killed by signal 9".
  std::string collect();
  // Returns the exit status of a child that has exited normally, or nullopt for any other process.
  // Call this before `collect`.
  std::optional<int> exit_status() const;

 private:
  pid_t pid_;
  Stream pidfd_;
};

}  // namespace space::runtime
