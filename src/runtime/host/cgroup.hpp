// The host's control groups (cgroups), v1 or v2. Every process of an engine is in its sandbox's
// cgroup from its first instruction, so the cgroup both enforces the limits and is the complete
// list of processes to kill. All calls block.
#pragma once

#include <map>
#include <vector>

#include "base/subprocess.hpp"

namespace space::runtime {

struct HostLimits {
  int64_t memory_bytes = 0;
  int64_t tasks = 0;
  bool denies_devices = false;  // See device_filter.hpp.
};

struct Usage {
  int64_t memory_bytes = 0;
  int64_t tasks = 0;
  int64_t cpu_us = 0;
};

// A cgroup's folders by controller name. cgroup v1 has one folder for each controller. cgroup v2
// has a single folder, stored under the name "".
using CgroupFolders = std::map<std::string, std::string>;

// The open files through which a new process gets into a cgroup. They go on working in a mount
// namespace that hides the cgroups.
struct CgroupEntrance {
  Fd folder;              // In cgroup v2.
  std::vector<Fd> tasks;  // In cgroup v1.

  void add_to(SpawnOptions& options) const;
};

// Returns 1 or 2. Throws an error that says why, if this process cannot see the host's cgroups.
int cgroup_version();

// A handle to a cgroup, which need not exist. Destroying the handle leaves the cgroup in place,
// because sandboxes must outlive the server.
class Cgroup {
 public:
  explicit Cgroup(CgroupFolders folders) : folders_(std::move(folders)) {}

  // Returns the parent cgroup of all sandboxes of the server that uses `data_dir`, and creates it
  // if needed. In cgroup v1 it is inside the server process's own cgroup, unless `is_detached` is
  // set. In v2 it is always outside.
  static Cgroup for_server(const fs::path& data_dir, bool is_detached = false);

  Cgroup child(std::string_view name) const;
  std::vector<std::string> children() const;

  void create(const HostLimits& limits) const;
  void limit_cpus(int64_t count) const;
  // Limits the total memory of this cgroup and all cgroups beneath it.
  void limit_memory(int64_t bytes) const;
  // Changes the memory limit of a cgroup that `create` has made, keeping swap from adding to it.
  void limit_memory_and_swap(int64_t bytes) const;
  int64_t memory_limit() const;
  // A background cgroup gets only the CPU time that its sibling cgroups leave unused.
  void set_background(bool is_background) const;
  void set_frozen(bool is_frozen) const;
  bool is_frozen() const;
  // Returns the memory limit that the cgroups above this one impose, or nullopt if none is found.
  std::optional<int64_t> inherited_memory_limit() const;
  // Returns the memory in use, excluding the page cache, which the kernel can reclaim.
  int64_t working_set_bytes() const;
  // Returns the anonymous memory in use, which excludes the page cache and shared memory.
  int64_t anonymous_bytes() const;
  // Returns the size of the file data that has been written but has not reached its device yet.
  int64_t dirty_bytes() const;
  // Returns the total bytes that the cgroup's current processes have written to files.
  int64_t written_bytes() const;
  CgroupEntrance open_entrance() const;
  Fd open_memory_statistics() const;
  std::vector<pid_t> processes() const;
  bool ran_out_of_memory() const;
  Usage usage() const;
  // Kills every process in the cgroup, waits for them to exit, and removes the cgroup. Does nothing
  // if the cgroup does not exist.
  void destroy() const;

 private:
  bool is_v2() const { return folders_.contains(""); }
  fs::path folder_for(const std::string& controller) const {
    return folders_.at(is_v2() ? "" : controller);
  }
  fs::path memory_limit_file() const {
    return folder_for("memory") / (is_v2() ? "memory.max" : "memory.limit_in_bytes");
  }
  void deny_devices() const;
  void kill_and_wait() const;

  CgroupFolders folders_;
};

}  // namespace space::runtime
