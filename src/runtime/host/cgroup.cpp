#include "runtime/host/cgroup.hpp"

#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>

#include <csignal>
#include <set>
#include <thread>

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "base/time.hpp"
#include "runtime/host/device_filter.hpp"
#include "runtime/host/engine_process.hpp"

namespace space::runtime {
namespace {

constexpr const char* kMountPoint = "/sys/fs/cgroup";
constexpr int64_t kCpuPeriodUs = 100'000;  // The kernel's default.
constexpr Duration kKillTimeout = 60s;

struct SavedFolders {
  int format = 1;
  CgroupFolders folders;
};
BOOST_DESCRIBE_STRUCT(SavedFolders, (), (format, folders))

// Returns the cgroup v1 folder under which to create the server's group for `controller`. In v1 a
// group may hold both processes and child groups, so this is the server process's own group, and
// any limits on the server also cover its sandboxes. With `is_detached` it is the hierarchy's root.
fs::path v1_parent(const std::string& controller, bool is_detached) {
  const fs::path mount = fs::path{kMountPoint} / controller;
  if (!fs::exists(mount / "tasks")) {
    throw Error(Code::failed_precondition, "the ", controller, " cgroup controller is not at ",
                mount, ": mount it there, or boot with cgroup v2");
  }
  const std::string listing = is_detached ? "" : read_file("/proc/self/cgroup");
  for (const std::string_view line : split(listing, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    // In a container this path may not exist, because the mount's root is already the server's
    // group.
    const fs::path own = mount / line.substr(line.find(":/") + 2);
    if (fs::exists(own)) return fs::canonical(own);
  }
  return fs::canonical(mount);
}

// Moves the server to the root group of each cgroup v1 hierarchy that SPACE does not use. Engines
// inherit the server's groups in those hierarchies, and stopping the server's container kills every
// process in any of the container's groups.
void leave_other_hierarchies(const CgroupFolders& ours) {
  for (const auto& mount : fs::directory_iterator{kMountPoint}) {
    const auto is_here = [&](const auto& entry) {
      return fs::path{entry.second}.parent_path() == mount.path();
    };
    if (!mount.is_symlink() && std::ranges::none_of(ours, is_here) &&
        fs::exists(mount.path() / "cgroup.procs"))
      write_file(mount.path() / "cgroup.procs", cat(::getpid()));
  }
}

// In cgroup v2, a group can use a controller only if its parent enables it for its children.
void delegate_controllers(const fs::path& folder) {
  try {
    write_file(folder / "cgroup.subtree_control", "+cpu +memory +pids");
  } catch (const Error& error) {
    throw Error(Code::failed_precondition, error.what(),
                ": SPACE needs the cpu, memory and pids controllers, so in a container run it "
                "privileged and in the host's cgroup namespace");
  }
}

// Writes a cgroup file that may not exist, such as a swap limit on a kernel without swap
// accounting.
void write_if_present(const fs::path& file, std::string_view value) {
  if (fs::exists(file)) write_file(file, value);
}

}  // namespace

int cgroup_version() {
  struct statfs info{};
  check(::statfs(kMountPoint, &info), "find the cgroups at ", kMountPoint);
  if (info.f_type == SYSFS_MAGIC) {
    throw Error(Code::failed_precondition, "nothing is mounted at ", kMountPoint,
                " for this process. `ip netns exec NAME` hides the cgroups, so use `nsenter "
                "--net=/run/netns/NAME` instead. In a container, mount the host's ",
                kMountPoint);
  }
  return info.f_type == CGROUP2_SUPER_MAGIC ? 2 : 1;
}

void CgroupEntrance::add_to(SpawnOptions& options) const {
  options.cgroup_folder = folder.get();
  for (const Fd& file : tasks) options.cgroups.push_back(file.get());
}

Cgroup Cgroup::for_server(const fs::path& data_dir, bool is_detached) {
  const std::string name = "space-" + sha256_hex(data_dir.native()).substr(0, 12);
  if (cgroup_version() == 2) {
    const fs::path folder = fs::path{kMountPoint} / name;
    delegate_controllers(kMountPoint);
    make_folder(folder);
    delegate_controllers(folder);
    return Cgroup{{{"", folder}}};
  }
  // Record the folders, because the next server may run in another cgroup and must still find them.
  const fs::path record = data_dir / "cgroups.json";
  SavedFolders saved = load_json_file<SavedFolders>(record).value_or(SavedFolders{});
  const CgroupFolders known = saved.folders;
  std::vector<const char*> controllers{"cpu", "cpuacct", "freezer", "memory", "pids"};
  if (fs::exists(fs::path{kMountPoint} / "devices/tasks")) controllers.push_back("devices");
  for (const char* controller : controllers) {
    std::string& folder = saved.folders[controller];
    if (!folder.ends_with(name) || !fs::exists(folder))
      folder = v1_parent(controller, is_detached) / name;
  }
  if (saved.folders != known) save_json_file(record, saved);
  for (const auto& [controller, folder] : saved.folders) make_folder(folder);
  if (is_detached) leave_other_hierarchies(saved.folders);
  return Cgroup{saved.folders};
}

Cgroup Cgroup::child(std::string_view name) const {
  CgroupFolders folders = folders_;
  for (auto& [controller, folder] : folders) folder += cat('/', name);
  return Cgroup{folders};
}

std::vector<std::string> Cgroup::children() const {
  std::set<std::string> names;
  for (const auto& [controller, folder] : folders_) {
    for (const auto& entry : fs::directory_iterator{folder}) {
      if (entry.is_directory()) names.insert(entry.path().filename());
    }
  }
  return {names.begin(), names.end()};
}

void Cgroup::create(const HostLimits& limits) const {
  for (const auto& [controller, folder] : folders_) make_folder(folder);
  write_file(folder_for("pids") / "pids.max", cat(limits.tasks));
  limit_memory_and_swap(limits.memory_bytes);
  if (is_v2()) write_if_present(folder_for("memory") / "memory.swap.max", "0");
  if (limits.denies_devices) deny_devices();
}

void Cgroup::deny_devices() const {
  if (is_v2()) return deny_devices_v2(folder_for(""));
  if (!folders_.contains("devices")) {
    throw Error(Code::failed_precondition, "the devices cgroup controller is not at ", kMountPoint,
                "/devices: mount it there, or boot with cgroup v2");
  }
  deny_devices_v1(folder_for("devices"));
}

void Cgroup::limit_memory_and_swap(int64_t bytes) const {
  if (is_v2()) return limit_memory(bytes);
  // cgroup v1 requires the memory-plus-swap limit to be at least the memory limit at all times. So
  // it is written first when raising the limits, and last when lowering them.
  const fs::path with_swap = folder_for("memory") / "memory.memsw.limit_in_bytes";
  if (bytes > memory_limit()) write_if_present(with_swap, cat(bytes));
  limit_memory(bytes);
  write_if_present(with_swap, cat(bytes));
}

int64_t Cgroup::memory_limit() const {
  return parse_number<int64_t>(trim(read_file(memory_limit_file()))).value_or(INT64_MAX);
}

int64_t Cgroup::anonymous_bytes() const {
  const std::string stat = read_file_or_empty(folder_for("memory") / "memory.stat");
  return number_after(stat, is_v2() ? "anon " : "rss ").value_or(0);
}

Fd Cgroup::open_memory_statistics() const {
  return open_file(folder_for("memory") / "memory.stat", O_RDONLY);
}

void Cgroup::limit_cpus(int64_t count) const {
  // The burst lets a group save up one period's quota, so that a short command after a pause is not
  // throttled. It may never exceed the quota, which may be about to fall.
  const fs::path burst = folder_for("cpu") / (is_v2() ? "cpu.max.burst" : "cpu.cfs_burst_us");
  const std::string quota = cat(count * kCpuPeriodUs);
  try {
    write_if_present(burst, "0");
    write_file(folder_for("cpu") / (is_v2() ? "cpu.max" : "cpu.cfs_quota_us"), quota);
    write_if_present(burst, quota);
  } catch (const Error& error) {
    // cgroup v1 rejects a quota above the parent's with EINVAL. That is harmless, because the
    // parent's lower quota then applies.
    if (is_v2() || error.system_errno() != EINVAL) throw;
  }
}

void Cgroup::limit_memory(int64_t bytes) const { write_file(memory_limit_file(), cat(bytes)); }

void Cgroup::set_background(bool is_background) const {
  const fs::path cpu = folder_for("cpu");
  if (fs::exists(cpu / "cpu.idle")) {
    write_file(cpu / "cpu.idle", is_background ? "1" : "0");
  } else if (is_v2()) {
    write_file(cpu / "cpu.weight", is_background ? "1" : "100");
  } else {
    write_file(cpu / "cpu.shares", is_background ? "2" : "1024");
  }
}

void Cgroup::set_frozen(bool is_frozen) const {
  if (is_v2()) {
    write_if_present(folder_for("") / "cgroup.freeze", is_frozen ? "1" : "0");
  } else {
    write_if_present(folder_for("freezer") / "freezer.state", is_frozen ? "FROZEN" : "THAWED");
  }
}

bool Cgroup::is_frozen() const {
  if (is_v2()) return read_file_or_empty(folder_for("") / "cgroup.freeze").starts_with('1');
  return read_file_or_empty(folder_for("freezer") / "freezer.state").starts_with('F');
}

std::optional<int64_t> Cgroup::inherited_memory_limit() const {
  const fs::path above = folder_for("memory").parent_path();
  if (is_v2()) return parse_number<int64_t>(trim(read_file_or_empty(above / "memory.max")));
  return number_after(read_file_or_empty(above / "memory.stat"), "hierarchical_memory_limit ");
}

int64_t Cgroup::working_set_bytes() const {
  const std::string stat = read_file_or_empty(folder_for("memory") / "memory.stat");
  int64_t bytes = usage().memory_bytes;
  for (const char* cache : {"active_file ", "inactive_file "})
    bytes -= number_after(stat, cat(is_v2() ? "" : "total_", cache)).value_or(0);
  return std::max<int64_t>(bytes, 0);
}

int64_t Cgroup::dirty_bytes() const {
  const std::string stat = read_file_or_empty(folder_for("memory") / "memory.stat");
  int64_t bytes = 0;
  for (const char* state : {"dirty ", "writeback "})
    bytes += number_after(stat, cat(is_v2() ? "file_" : "total_", state)).value_or(0);
  return bytes;
}

// Sums /proc/PID/io, which counts a page as soon as a process dirties it. The cgroup I/O controller
// counts it only when it reaches the device, which is too late to keep the disk from filling.
int64_t Cgroup::written_bytes() const {
  int64_t bytes = 0;
  for (const pid_t pid : processes())
    bytes +=
        number_after(read_file_or_empty(cat("/proc/", pid, "/io")), "write_bytes:").value_or(0);
  return bytes;
}

CgroupEntrance Cgroup::open_entrance() const {
  if (is_v2()) return {.folder = open_file(folder_for(""), O_PATH | O_DIRECTORY)};
  CgroupEntrance entrance;
  // "tasks" moves a single thread. That avoids a kernel lock that makes moving a whole process
  // through "cgroup.procs" take milliseconds.
  for (const auto& [controller, folder] : folders_)
    entrance.tasks.push_back(open_file(fs::path{folder} / "tasks", O_WRONLY));
  return entrance;
}

std::vector<pid_t> Cgroup::processes() const {
  const std::string listing = read_file_or_empty(folder_for("pids") / "cgroup.procs");
  std::vector<pid_t> pids;
  for (const std::string_view line : split(listing, '\n')) {
    if (const auto pid = parse_number<pid_t>(line); pid > 0) pids.push_back(*pid);
  }
  return pids;
}

bool Cgroup::ran_out_of_memory() const {
  const fs::path events = folder_for("memory") / (is_v2() ? "memory.events" : "memory.oom_control");
  return number_after(read_file_or_empty(events), "oom_kill ") > 0;
}

Usage Cgroup::usage() const {
  const auto number = [this](const char* controller, const char* file, const char* key = "") {
    return number_after(read_file_or_empty(folder_for(controller) / file), key).value_or(0);
  };
  return {number("memory", is_v2() ? "memory.current" : "memory.usage_in_bytes"),
          number("pids", "pids.current"),
          is_v2() ? number("cpu", "cpu.stat", "usage_usec ")
                  : number("cpuacct", "cpuacct.usage") / 1000};
}

void Cgroup::kill_and_wait() const {
  constexpr size_t kMaxPidfds = 256;
  // Signal every frozen process before the thaw below, so that none of them runs again. Plain pids
  // are safe here, because a frozen process cannot exit and have its pid reused.
  if (!is_v2() && is_frozen()) {
    for (const pid_t pid : processes()) ::kill(pid, SIGKILL);
  }
  std::map<pid_t, Fd> pidfds;
  for (const pid_t pid : processes()) {
    if (pidfds.size() == kMaxPidfds) break;
    if (Fd pidfd = open_process(pid)) pidfds.emplace(pid, std::move(pidfd));
  }
  // List the group again now that the pidfds are open. A pid that is still listed was not reused by
  // a process outside the group, so its pidfd is safe to signal.
  std::vector<pollfd> dying;
  for (const pid_t pid : processes()) {
    const auto found = pidfds.find(pid);
    if (found == pidfds.end()) continue;
    kill_process(found->second.get());
    dying.push_back({found->second.get(), POLLIN});
  }
  // In cgroup v1, a frozen process does not act on SIGKILL until it is thawed.
  if (!is_v2()) set_frozen(false);
  // Wait only briefly, because a process's exit may depend on another process that only the
  // caller's next round will kill.
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  for (pollfd& process : dying) {
    const int64_t left_ms = (deadline - std::chrono::steady_clock::now()) / 1ms;
    ::poll(&process, 1, static_cast<int>(std::max<int64_t>(left_ms, 0)));
  }
}

void Cgroup::destroy() const {
  const auto deadline = std::chrono::steady_clock::now() + kKillTimeout;
  for (const auto& [controller, folder] : folders_) {
    while (::rmdir(folder.c_str()) < 0 && errno != ENOENT) {
      if (errno != EBUSY) check(-1, "remove the cgroup ", folder);
      if (std::chrono::steady_clock::now() > deadline) {
        throw Error(Code::unavailable, "processes in ", folder, " have not ended in ",
                    format_duration(kKillTimeout));
      }
      // An empty group can still be busy while a thread finishes exiting. No event signals the end
      // of that, so poll.
      if (processes().empty()) std::this_thread::sleep_for(1ms);
      kill_and_wait();
    }
  }
}

}  // namespace space::runtime
