#include "guest/shim.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "guest/procfs.hpp"

namespace space::guest {

namespace {

// Takes ownership of an inherited descriptor, and keeps the shim's children from inheriting it.
Fd inherit(int number) {
  check(::fcntl(number, F_SETFD, FD_CLOEXEC), "keep descriptor ", number);
  return Fd{number};
}

// Watches the guest's memory use from the host, and writes a byte to a pipe when it is too high.
class MemoryAlarm {
 public:
  MemoryAlarm(Fd statistics, int64_t limit_bytes, int64_t cpus)
      : statistics_(std::move(statistics)), limit_bytes_(limit_bytes), cpus_(cpus) {
    // Non-blocking, so that a guest that never reads its alarms cannot block the shim.
    check(::fcntl(pipe_.write.get(), F_SETFL, O_NONBLOCK), "make a pipe non-blocking");
  }

  int guest_end() const { return limit_bytes_ > 0 ? pipe_.read.get() : -1; }

  // Sends an alarm if the guest is over its limit. Returns how long to wait before the next poll,
  // which is the shortest time in which the guest could reach the limit.
  Duration poll() {
    // A guest can stay over its limit with nothing to kill, for example with a full tmpfs. So
    // another alarm is sent only after it has grown by this much.
    constexpr int64_t kMinGrowthBytes = 4 * kMiB;
    constexpr int64_t kFastestFillPerCpuMs = 2 * kMiB;
    constexpr Duration kMinWait = 15ms;
    if (limit_bytes_ == 0) return 1h;
    const int64_t used = used_bytes();
    min_since_alarm_ = std::min(min_since_alarm_, used);
    if (used > std::max(limit_bytes_, min_since_alarm_ + kMinGrowthBytes)) {
      [[maybe_unused]] const ssize_t sent = ::write(pipe_.write.get(), "!", 1);
      min_since_alarm_ = used;
    }
    const Duration until_full = (limit_bytes_ - used) / (kFastestFillPerCpuMs * cpus_) * 1ms;
    return std::max(until_full, kMinWait);
  }

 private:
  // gVisor keeps all guest memory in one shared memory file, which the cgroup counts as "shmem".
  int64_t used_bytes() const { return number_after(read_head(statistics_), "shmem ").value_or(0); }

  Fd statistics_;
  int64_t limit_bytes_;
  int64_t cpus_;
  int64_t min_since_alarm_ = 0;
  Pipe pipe_ = make_pipe();
};

// Waits for the process `wanted` to exit, and meanwhile polls `alarm` and reaps other children.
// Returns the exit code, or 128 plus the signal's number, as a shell does.
int wait_for_descendant(pid_t wanted, MemoryAlarm& alarm) {
  // Block SIGCHLD so that it stays pending until sigtimedwait takes it. Otherwise an exit between
  // waitpid and sigtimedwait would not end the wait.
  sigset_t child_ended;
  ::sigemptyset(&child_ended);
  ::sigaddset(&child_ended, SIGCHLD);
  ::pthread_sigmask(SIG_BLOCK, &child_ended, nullptr);
  for (;;) {
    int status = 0;
    const pid_t ended = check(::waitpid(-1, &status, WNOHANG), "wait for the engine");
    if (ended == wanted) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (ended != 0) continue;
    const Duration wait = alarm.poll();
    const timespec timeout{wait / 1s, wait % 1s / 1ns};
    ::sigtimedwait(&child_ended, nullptr, &timeout);
  }
}

}  // namespace

int shim_main(const std::vector<std::string>& arguments) {
  constexpr int kHighestPriority = -20;
  const std::string& pid_file = arguments.at(1);
  Fd launch_lock = inherit(3);
  MemoryAlarm alarm{inherit(4), parse_number<int64_t>(arguments.at(2)).value() * kMiB,
                    parse_number<int64_t>(arguments.at(3)).value()};
  // runsc exits and leaves the sandbox's process running. As a subreaper, the shim becomes that
  // orphan's parent, and so can wait for it.
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  const pid_t command =
      spawn({.argv = {arguments.begin() + 4, arguments.end()}, .fds = {alarm.guest_end(), 1, 2}});
  // Raise the priority, because the alarm matters most when the guest is using all of the cgroup's
  // CPU time. This comes after the spawn so that runsc does not inherit the priority.
  ::setpriority(PRIO_PROCESS, 0, kHighestPriority);
  if (const int status = wait_for_descendant(command, alarm); status != 0) return status;
  launch_lock = Fd{};
  return wait_for_descendant(parse_number<pid_t>(trim(read_file(pid_file))).value_or(0), alarm);
}

}  // namespace space::guest
