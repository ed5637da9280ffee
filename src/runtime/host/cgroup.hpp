// Control groups, version 1 or 2. All of an engine's processes are in its sandbox's group from
// their first instruction, so the group is both the limit and the one list of what to kill. All
// calls block.
#pragma once

#include <map>
#include <vector>

#include "base/files.hpp"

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

// Version 2 has one folder, under the name "". Version 1 has one for each controller.
using CgroupFolders = std::map<std::string, std::string>;

// Names a group, which need not exist. It outlives the server on purpose, so this is no owner.
class Cgroup {
 public:
  explicit Cgroup(CgroupFolders folders) : folders_(std::move(folders)) {}

  // The group under which the server of `data_dir` keeps its sandboxes. Makes it if need be.
  // With `is_detached` it is outside the server's own group even in version 1.
  static Cgroup for_server(const fs::path& data_dir, bool is_detached = false);

  Cgroup child(std::string_view name) const;
  std::vector<std::string> children() const;

  void create(const HostLimits& limits) const;
  void limit_cpus(int64_t count) const;
  // Of all the groups beneath this one together.
  void limit_memory(int64_t bytes) const;
  // Of a group that `create` has made.
  void limit_memory_and_swap(int64_t bytes) const;
  int64_t memory_limit() const;
  // In the background it gets only the CPU time that its neighbours leave.
  void set_background(bool is_background) const;
  void set_frozen(bool is_frozen) const;
  bool is_frozen() const;
  // What the groups above this one allow, if they set a limit.
  std::optional<int64_t> inherited_memory_limit() const;
  // Without the cache of files, which the kernel can take back.
  int64_t working_set_bytes() const;
  // Neither files nor shared memory.
  int64_t anonymous_bytes() const;
  // File data that has been written, and has not reached its device yet.
  int64_t dirty_bytes() const;
  // All that the group's living processes have written to files.
  int64_t written_bytes() const;
  std::vector<Fd> open_memberships() const;  // For Launch::cgroups.
  Fd open_memory_statistics() const;
  std::vector<pid_t> processes() const;
  bool ran_out_of_memory() const;
  Usage usage() const;
  // Kills every process, waits for them, and removes the group, if it is there.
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
