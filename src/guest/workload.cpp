#include "guest/workload.hpp"

#include <algorithm>

#include "guest/procfs.hpp"

namespace space::guest {
namespace {

// Of a VM's free memory, what the workload may not have: the agent's output logs and buffers.
constexpr int64_t kAgentReserve = 32 * kMiB;

fs::path workload_file(std::string_view name) { return cat("/sys/fs/cgroup/workload/", name); }

}  // namespace

Workload::Workload(Kernel kernel) : kernel_(kernel) {
  write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids");
  make_folder(workload_file(""));
  task_count_ = open_file(workload_file("pids.current"), O_RDONLY);
  freezer_ = open_file(workload_file("cgroup.freeze"), O_WRONLY);
  // gVisor would take the limit and not enforce it. See oom_killer.hpp.
  if (kernel == Kernel::linux_vm) {
    const int64_t available = meminfo_bytes("MemAvailable:");
    write_file(workload_file("memory.max"),
               cat(available - std::max(kAgentReserve, available / 32)));
  }
}

void Workload::limit_processes(uint32_t limit) {
  write_file(workload_file("pids.max"), cat(limit));
}

int64_t Workload::task_count() const {
  return number_after(read_start(task_count_), "").value_or(0);
}

void Workload::set_frozen(bool is_frozen) const {
  [[maybe_unused]] const ssize_t written = ::pwrite(freezer_.get(), is_frozen ? "1" : "0", 1, 0);
}

int64_t Workload::memory_kills() const {
  if (kernel_ == Kernel::gvisor) return own_memory_kills_;
  return number_after(read_file_or_empty(workload_file("memory.events")), "oom_kill ").value_or(0);
}

fs::path Workload::make_tree() {
  fs::path tree = workload_file(cat(++trees_made_));
  make_folder(tree);
  return tree;
}

Fd Workload::open_membership(const fs::path& tree) {
  return open_file(tree / "cgroup.procs", O_WRONLY);
}

void Workload::kill_tree(const fs::path& tree) {
  // A tree that has been removed had no processes left.
  if (const Fd all{::open((tree / "cgroup.kill").c_str(), O_WRONLY | O_CLOEXEC)})
    write_all(all.get(), "1");
}

void Workload::retire_tree(const fs::path& tree) {
  retired_.insert(tree);
  std::erase_if(retired_,
                [](const fs::path& old) { return ::rmdir(old.c_str()) == 0 || errno == ENOENT; });
}

}  // namespace space::guest
