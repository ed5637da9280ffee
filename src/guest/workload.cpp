#include "guest/workload.hpp"

#include <algorithm>

#include "guest/procfs.hpp"

namespace space::guest {
namespace {

// The least memory that a VM keeps from the workload, for the agent's output logs and buffers.
constexpr int64_t kAgentReserve = 32 * kMiB;

fs::path workload_file(std::string_view name) { return cat("/sys/fs/cgroup/workload/", name); }

}  // namespace

Workload::Workload(Kernel kernel) : kernel_(kernel) {
  write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids");
  make_folder(workload_file(""));
  task_count_ = open_file(workload_file("pids.current"), O_RDONLY);
  freezer_ = open_file(workload_file("cgroup.freeze"), O_WRONLY);
  // gVisor accepts memory.max but does not enforce it. There the agent does; see oom_killer.hpp.
  if (kernel == Kernel::linux_vm) {
    const int64_t available = meminfo_bytes("MemAvailable:");
    write_file(workload_file("memory.max"),
               cat(available - std::max(kAgentReserve, available / 32)));
  }
}

void Workload::limit_processes(uint32_t limit) {
  constexpr uint32_t kUsualPidMax = 32768;
  constexpr uint32_t kHighestPidMax = 4 * kMiB;
  if (std::exchange(process_limit_, limit) == limit) return;
  write_file(workload_file("pids.max"), cat(limit));
  if (kernel_ == Kernel::linux_vm && limit > kUsualPidMax / 2)
    write_file("/proc/sys/kernel/pid_max", cat(kHighestPidMax));
}

int64_t Workload::task_count() const {
  return number_after(read_head(task_count_), "").value_or(0);
}

void Workload::set_frozen(bool is_frozen) const {
  [[maybe_unused]] const ssize_t written = ::pwrite(freezer_.get(), is_frozen ? "1" : "0", 1, 0);
}

int64_t Workload::oom_kills() const {
  if (kernel_ == Kernel::gvisor) return agent_oom_kills_;
  return number_after(read_file_or_empty(workload_file("memory.events")), "oom_kill ").value_or(0);
}

fs::path Workload::create_cgroup() {
  fs::path cgroup = workload_file(cat(++cgroups_created_));
  make_folder(cgroup);
  return cgroup;
}

Fd Workload::open_cgroup_procs(const fs::path& cgroup) {
  return open_file(cgroup / "cgroup.procs", O_WRONLY);
}

void Workload::kill_cgroup(const fs::path& cgroup) {
  // The open fails if the cgroup has been removed, and then it had no processes left to kill.
  if (const Fd all{::open((cgroup / "cgroup.kill").c_str(), O_WRONLY | O_CLOEXEC)})
    write_all(all.get(), "1");
}

void Workload::remove_cgroup_when_empty(const fs::path& cgroup) {
  to_remove_.insert(cgroup);
  std::erase_if(to_remove_,
                [](const fs::path& old) { return ::rmdir(old.c_str()) == 0 || errno == ENOENT; });
}

}  // namespace space::guest
