#include "guest/oom_killer.hpp"

#include <csignal>
#include <map>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "base/stream.hpp"
#include "guest/procfs.hpp"

namespace space::guest {
namespace {

// Compares only anonymous memory with the limit, because the host can reclaim the pages of mapped
// files. gVisor includes in-memory files, such as those on a tmpfs, in AnonPages.
bool is_over_limit() { return meminfo_bytes("AnonPages:") > meminfo_bytes("MemTotal:"); }

int64_t resident_bytes(pid_t pid) {
  const std::string sizes = read_file_or_empty(cat("/proc/", pid, "/statm"));
  const auto fields = split(sizes, ' ');
  return fields.size() > 1 ? parse_number<int64_t>(fields[1]).value_or(0) * 4 * kKiB : 0;
}

int64_t oom_score_adjustment(pid_t pid) {
  const std::string text = read_file_or_empty(cat("/proc/", pid, "/oom_score_adj"));
  return parse_number<int64_t>(trim(text)).value_or(0);
}

// Waits until a process has exited, which is when all its memory has been freed. This polls,
// because the process may not be the agent's child, and then the agent gets no SIGCHLD.
Task<> until_exited(pid_t pid) {
  while (!has_exited(pid)) co_await sleep_for(1ms);
}

Task<> kill_until_within_limit(Workload& workload) {
  constexpr Duration kExitTimeout = 5s;
  if (!is_over_limit()) co_return;
  // As in Linux, a point of oom_score_adj counts as a thousandth of the memory.
  const int64_t bytes_per_point = meminfo_bytes("MemTotal:") / 1000;
  std::multimap<int64_t, pid_t, std::greater<>> largest_first;
  for (const pid_t pid : user_processes()) {
    if (const int64_t bytes = resident_bytes(pid); bytes > 0)
      largest_first.emplace(bytes + oom_score_adjustment(pid) * bytes_per_point, pid);
  }
  for (const auto& [score, pid] : largest_first) {
    if (::kill(pid, SIGKILL) < 0) continue;
    workload.count_oom_kill();
    co_await finishes_within(kExitTimeout, until_exited(pid));
    if (!is_over_limit()) break;
  }
}

}  // namespace

Task<> run_oom_killer(Workload& workload) {
  // This few threads cannot starve the agent of CPU time, so they need not be frozen.
  constexpr int64_t kMaxUnfrozenTasks = 8;
  Stream alarms{Fd{STDIN_FILENO}};
  std::array<char, 256> alarm_bytes{};
  while (co_await alarms.read_some(alarm_bytes) > 0) {
    // Freeze only a busy workload, because freezing makes some blocking system calls fail with
    // EINTR.
    if (workload.task_count() > kMaxUnfrozenTasks) workload.set_frozen(true);
    const Defer thaw{[&] { workload.set_frozen(false); }};
    try {
      co_await kill_until_within_limit(workload);
    } catch (const Error& error) {
      log::warn("cannot free memory: ", error.what());  // The next alarm tries again.
    }
  }
}

}  // namespace space::guest
