#pragma once

#include "base/stream.hpp"

namespace space::runtime {

// A pidfd, or nothing if the process has gone.
Fd open_process(pid_t pid);
void signal_process(int pidfd, int signal);
void kill_process(int pidfd);

// An engine's main process, whether we started it or an earlier server did. Dropping this leaves it
// running: sandboxes outlive the server.
class EngineProcess {
 public:
  explicit EngineProcess(pid_t pid);

  pid_t pid() const { return pid_; }
  bool has_ended() const;
  Task<> until_ended();
  void kill() const { kill_process(pidfd_.fd()); }
  // Collects it, once it has ended, and says how: "exited with status 1", "was killed by signal 9".
  std::string collect();
  // Returns the exit status of a child that has exited normally, or nullopt for any other process.
  // Call this before `collect`.
  std::optional<int> exit_status() const;

 private:
  pid_t pid_;
  Stream pidfd_;
};

}  // namespace space::runtime
