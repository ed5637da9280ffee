#include "runtime/host/engine_process.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace space::runtime {
namespace {

Fd open_existing(pid_t pid) {
  Fd pidfd = open_process(pid);
  check(pidfd.get(), "watch process ", pid);
  return pidfd;
}

}  // namespace

Fd open_process(pid_t pid) { return Fd{static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))}; }

void signal_process(int pidfd, int signal) {
  ::syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0);
}

void kill_process(int pidfd) { signal_process(pidfd, SIGKILL); }

EngineProcess::EngineProcess(pid_t pid) : pid_(pid), pidfd_(open_existing(pid)) {}

bool EngineProcess::has_ended() const {
  pollfd ended{pidfd_.fd(), POLLIN};
  return ::poll(&ended, 1, 0) > 0;
}

Task<> EngineProcess::until_ended() {
  while (!has_ended()) co_await pidfd_.until_readable();
}

std::string EngineProcess::collect() {
  siginfo_t info{};
  // waitid fails for an engine that an earlier server started, because it is not this process's
  // child.
  if (::waitid(P_PIDFD, pidfd_.fd(), &info, WEXITED | WNOHANG) < 0 || info.si_pid == 0)
    return "ended";
  return cat(info.si_code == CLD_EXITED ? "exited with status " : "was killed by signal ",
             info.si_status);
}

std::optional<int> EngineProcess::exit_status() const {
  siginfo_t info{};
  // WNOWAIT leaves the process as a zombie, so that `collect` can still reap it.
  if (::waitid(P_PIDFD, pidfd_.fd(), &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid == 0 ||
      info.si_code != CLD_EXITED)
    return std::nullopt;
  return info.si_status;
}

}  // namespace space::runtime
