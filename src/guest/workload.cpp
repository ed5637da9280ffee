#include "guest/workload.hpp"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <csignal>
#include <map>

namespace space::guest {
namespace {

// Of a VM's free memory, what the workload may not have: the agent's output logs and buffers.
constexpr int64_t kAgentReserve = 32 * kMiB;

int64_t meminfo_bytes(std::string_view key) {
  return number_after(read_file("/proc/meminfo"), key).value_or(0) * kKiB;
}

std::vector<pid_t> members_of(const fs::path& tree) {
  const std::string listing = read_file_or_empty(tree / "cgroup.procs");
  std::vector<pid_t> pids;
  for (const std::string_view line : split(listing, '\n')) {
    if (const auto pid = parse_number<pid_t>(line); pid > 1) pids.push_back(*pid);
  }
  return pids;
}

// Each process but the agent, after its resident bytes, largest first.
std::multimap<int64_t, pid_t, std::greater<>> processes_by_size() {
  std::multimap<int64_t, pid_t, std::greater<>> processes;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator{"/proc", ignored}) {
    const auto pid = parse_number<pid_t>(entry.path().filename().native());
    if (!pid || *pid == 1) continue;
    const std::string sizes = read_file_or_empty(entry.path() / "statm");
    const auto fields = split(sizes, ' ');
    const int64_t pages = fields.size() > 1 ? parse_number<int64_t>(fields[1]).value_or(0) : 0;
    if (pages > 0) processes.emplace(pages * 4096, *pid);
  }
  return processes;
}

}  // namespace

Workload::Workload(Kernel kernel)
    : kernel_(kernel),
      root_(kernel == Kernel::gvisor ? "/sys/fs/cgroup/pids/workload" : "/sys/fs/cgroup/workload") {
  if (kernel == Kernel::linux_vm)
    write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids");
  make_folder(root_);
  if (kernel == Kernel::linux_vm) {
    const int64_t available = meminfo_bytes("MemAvailable:");
    write_file(root_ / "memory.max", cat(available - std::max(kAgentReserve, available / 32)));
  }
}

void Workload::limit_processes(uint32_t limit) {
  process_limit_ = limit;
  write_file(root_ / "pids.max", cat(limit));
  // On gVisor this holds each user to the limit, with a refused fork rather than a kill.
  const rlimit per_user{limit, limit};
  if (kernel_ == Kernel::gvisor) check(::setrlimit(RLIMIT_NPROC, &per_user), "limit processes");
}

Task<> Workload::guard() {
  constexpr uint32_t kSpareProcesses =
      64;  // The agent's threads, and a root shell to clean up from.
  // No process fills memory faster than this, so the next look can wait until it might have.
  const int64_t fastest_fill_per_ms = 2 * kMiB * ::get_nprocs();
  while (kernel_ == Kernel::gvisor) {
    // With no tree, nothing of the user's runs, and the sandbox can sleep.
    co_await tree_made_.until([this] { return !trees_.empty(); });
    struct sysinfo system{};
    check(::sysinfo(&system), "read the memory in use");
    auto free = static_cast<int64_t>(system.freeram);
    // That cheap figure counts mapped files, which the host can drop. This one does not.
    if (free == 0) free = static_cast<int64_t>(system.totalram) - meminfo_bytes("AnonPages:");
    if (free <= 0) free_memory(-free);
    if (system.procs > process_limit_ + kSpareProcesses) co_await kill_tree(largest_tree());
    co_await sleep_for(std::clamp<Duration>(free / fastest_fill_per_ms * 1ms, 10ms, 500ms));
  }
  co_await sleep_forever();
}

fs::path Workload::largest_tree() const {
  return std::ranges::max(trees_, {}, [](const fs::path& tree) {
    return parse_number<int>(trim(read_file_or_empty(tree / "pids.current")));
  });
}

void Workload::free_memory(int64_t shortfall) {
  // The last victims' memory takes a moment to come back. Meanwhile only further growth counts.
  constexpr int64_t kNoise = 8 * kMiB;
  const bool just_killed = now() - last_kill_ < 1s;
  int64_t needed = just_killed ? shortfall - last_shortfall_ - kNoise : shortfall;
  if (needed < 0) return;
  // On a busy host it can take longer. If the living hold little, killing them would not help.
  const auto processes = processes_by_size();
  int64_t held = 0;
  for (const auto& [bytes, pid] : processes) held += bytes;
  if (held < meminfo_bytes("MemTotal:") / 4) return;
  last_kill_ = now();
  last_shortfall_ = shortfall;
  for (const auto& [bytes, pid] : processes) {
    if (::kill(pid, SIGKILL) == 0) ++guard_kills_;
    needed -= bytes;
    if (needed < 0) return;
  }
}

// Not by the trees, which root can leave.
bool Workload::is_empty() const {
  std::error_code failed;
  for (const auto& entry : fs::directory_iterator{"/proc", failed}) {
    if (parse_number<pid_t>(entry.path().filename().native()) > 1) return false;
  }
  return !failed && fs::exists("/proc/1", failed);
}

int64_t Workload::memory_kills() const {
  if (kernel_ == Kernel::gvisor) return guard_kills_;
  return number_after(read_file_or_empty(root_ / "memory.events"), "oom_kill ").value_or(0);
}

fs::path Workload::make_tree() {
  fs::path tree = root_ / cat(++trees_made_);
  make_folder(tree);
  if (kernel_ == Kernel::gvisor) write_file(tree / "pids.max", cat(process_limit_));
  trees_.insert(tree);
  tree_made_.notify_all();
  return tree;
}

fs::path Workload::tree_of(pid_t pid) const {
  constexpr std::string_view kParent = "/workload/";
  const std::string groups = read_file(cat("/proc/", pid, "/cgroup"));
  const size_t found = groups.find(kParent);
  if (found == std::string::npos) return root_;
  const size_t start = found + kParent.size();
  return root_ / groups.substr(start, groups.find('\n', start) - start);
}

Fd Workload::open_membership(const fs::path& tree) {
  return open_file(tree / "cgroup.procs", O_WRONLY);
}

Task<> Workload::kill_tree(fs::path tree) {
  if (const Fd all{::open((tree / "cgroup.kill").c_str(), O_WRONLY | O_CLOEXEC)}) {
    write_all(all.get(), "1");
    co_return;
  }
  // gVisor has no cgroup.kill. Barring new processes first means that no fork can outrun this.
  if (const Fd limit{::open((tree / "pids.max").c_str(), O_WRONLY | O_CLOEXEC)}) {
    write_all(limit.get(), "0");
  }
  for (int round = 0; round < 2; ++round) {
    for (const pid_t pid : members_of(tree)) ::kill(pid, SIGKILL);
    co_await sleep_for(20ms);  // For a fork that had already passed the limit.
  }
}

void Workload::signal_for_terminal(const fs::path& tree, pid_t leader, int signal) const {
  if (kernel_ != Kernel::gvisor) return;
  for (const pid_t pid : members_of(tree)) {
    if (::getsid(pid) == leader) ::kill(pid, signal);
  }
}

void Workload::retire_tree(const fs::path& tree) {
  retired_.insert(tree);
  std::erase_if(retired_, [this](const fs::path& old) {
    const bool gone = members_of(old).empty() && (::rmdir(old.c_str()) == 0 || errno == ENOENT);
    return gone && trees_.erase(old) > 0;
  });
}

}  // namespace space::guest
