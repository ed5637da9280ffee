#include "runtime/gvisor/gvisor.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <future>

#include "base/mount.hpp"
#include "base/subprocess.hpp"
#include "protocol/messages.hpp"
#include "runtime/gvisor/quick_start.hpp"

namespace space::runtime {
namespace {

// Older ones cannot checkpoint with a connection open.
constexpr int kOldestRelease = 20240729;

constexpr const char* kPidFile = "/run/sandbox.pid";

// All paths are in the engine's own mount namespace, on a tmpfs over /run.
json::value oci_spec(const Plan& plan) {
  const Size& size = plan.size;
  const json::array capabilities{"CAP_CHOWN",           "CAP_DAC_OVERRIDE",
                                 "CAP_DAC_READ_SEARCH", "CAP_FOWNER",
                                 "CAP_FSETID",          "CAP_KILL",
                                 "CAP_SETGID",          "CAP_SETUID",
                                 "CAP_SETPCAP",         "CAP_NET_BIND_SERVICE",
                                 "CAP_NET_ADMIN",       "CAP_IPC_LOCK",
                                 "CAP_IPC_OWNER",       "CAP_SYS_CHROOT",
                                 "CAP_SYS_PTRACE",      "CAP_SYS_ADMIN",
                                 "CAP_SYS_NICE",        "CAP_SYS_RESOURCE",
                                 "CAP_MKNOD",           "CAP_AUDIT_WRITE",
                                 "CAP_SETFCAP"};
  const auto mount = [](const char* type, const char* source, const char* target,
                        json::array options) {
    return json::object{{"type", type},
                        {"source", source},
                        {"destination", target},
                        {"options", std::move(options)}};
  };
  json::array mounts{
      mount("tmpfs", "tmpfs", "/.space", {"mode=755"}),
      mount("bind", "/run/space-guest", protocol::kAgentPath, {"ro"}),
      mount("tmpfs", "tmpfs", "/dev/shm", {"mode=1777", cat("size=", size.memory_mib * kMiB / 2)}),
      mount("cgroup", "cgroup", "/sys/fs/cgroup", {})};
  // The image may have made its /tmp a link, which the host must not follow.
  const auto is_folder = [](const char* path) {
    return fs::is_directory(fs::symlink_status(path));
  };
  if (plan.keeps_tmp && !fs::is_symlink("/run/root/tmp")) make_folder("/run/root/tmp", 01777);
  const bool has_plain_tmp = plan.keeps_tmp && is_folder("/run/root/tmp");
  mounts.push_back(has_plain_tmp ? mount("bind", "/run/root/tmp", "/tmp", {"rw"})
                                 : mount("bind", "/run/disk/tmp", "/tmp", {"rw", "mode=1777"}));
  if (!has_plain_tmp && is_folder("/run/image/tmp") && !fs::is_empty("/run/image/tmp"))
    mounts.push_back(mount("bind", "/run/image/tmp", protocol::kImageTmpPath, {"ro"}));
  for (size_t index = 0; const Drive& drive : plan.drives)
    mounts.push_back(mount("bind", cat("/run/", Drive::name(index++)).c_str(), drive.path.c_str(),
                           {drive.read_only ? "ro" : "rw"}));
  return json::object{
      {"ociVersion", "1.0.2"},
      {"root", json::object{{"path", "/run/root"}}},
      {"process",
       json::object{
           {"args", json::array{protocol::kAgentPath}},
           {"cwd", "/"},
           // gVisor maps a stack whole, up to 2 MiB. The agent raises this for its children.
           {"rlimits",
            json::array{json::object{
                {"type", "RLIMIT_STACK"}, {"soft", 128 * kKiB}, {"hard", RLIM_INFINITY}}}},
           {"user", json::object{{"uid", 0}, {"gid", 0}}},
           // These count inside the guest only.
           {"capabilities", json::object{{"bounding", capabilities},
                                         {"effective", capabilities},
                                         {"permitted", capabilities}}}}},
      {"mounts", std::move(mounts)},
      // /tmp is gVisor's own tmpfs, but on the sandbox's disk. A plain one would count as memory,
      // and in a host folder a deleted file that is still open could not be checkpointed.
      {"annotations", json::object{{"dev.gvisor.spec.mount.tmp.source", "/run/disk/tmp"},
                                   {"dev.gvisor.spec.mount.tmp.type", "tmpfs"},
                                   {"dev.gvisor.spec.mount.tmp.share", "container"}}},
      {"linux", json::object{{"cgroupsPath", "/guest"},
                             {"namespaces", json::array{json::object{{"type", "network"},
                                                                     {"path", "/run/network"}}}}}}};
}

// runsc sizes its guest by the cgroup that it finds, but the real one has headroom that the guest
// must not count on. So it is shown plain files that describe the guest, and manages nothing.
void describe_size(const Size& size) {
  const fs::path root = "/sys/fs/cgroup";
  mount_new("tmpfs", root, MS_NOSUID | MS_NODEV | MS_NOEXEC);
  for (const char* controller :
       {"blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "systemd"}) {
    make_folder(root / controller / "guest");
    write_file(root / controller / "guest/cgroup.procs", "");
  }
  // runsc runs as many threads at once as there are of these, and with only two, both may spin for
  // 10 ms while a third has work. The agent keeps processes to the guest's own number.
  write_file(root / "cpuset/guest/cpuset.cpus", cat("0-", std::max<int64_t>(size.vcpu, 3) - 1));
  write_file(root / "memory/guest/memory.limit_in_bytes", cat(size.memory_mib * kMiB));
}

std::vector<std::string> runsc(std::initializer_list<std::string> arguments) {
  // gVisor's own overlay keeps every file's metadata on its heap, so the host's does the job.
  // The platform is named because `skip_barrier_registration` would break KVM's.
  std::vector<std::string> argv{"/run/runsc", "--root=/run/state", "--overlay2=none",
                                "--platform=systrap", "--net-disconnect-ok"};
  argv.insert(argv.end(), arguments);
  return argv;
}

std::vector<std::string> restore_command() {
  return runsc({"restore", "--detach", "--image-path=/run/snapshot", "--bundle=/run"});
}

// The engine's main process is a keeper, whose last argument is the container's name.
std::vector<std::string> launch_command(const Plan& plan) {
  std::vector<std::string> argv = plan.is_spare   ? runsc({"create"})
                                  : plan.snapshot ? restore_command()
                                                  : runsc({"run", "--detach"});
  argv.insert(argv.begin(), {"/run/keeper", kPidFile});
  argv.insert(argv.end(), {"--bundle=/run", cat("--pid-file=", kPidFile), plan.id.str()});
  return argv;
}

constexpr Duration kRunscLimit = 10min;

// Each runsc shares this lock, so one that a crashed server left behind is waited for.
Fd take_turn() {
  Fd turn = open_file("/run/config.json", O_RDONLY);
  lock_exclusively(turn, "an earlier call to runsc", kRunscLimit);
  return turn;
}

// Runs the engine's own runsc on its one container. `folder` is its descriptor 4.
void command(pid_t engine, std::vector<std::string> argv, int folder = -1) {
  in_mounts_of(engine, [&] {
    const Fd turn = take_turn();
    const std::string launched_as = read_file(cat("/proc/", engine, "/cmdline"));
    argv.emplace_back(split(launched_as, '\0').back());
    skip_barrier_registration();
    run_tool(argv, kRunscLimit, {turn.get(), folder});
  });
}

Task<> change_state(pid_t engine, const char* verb, std::string_view if_so_already) {
  try {
    co_await offload([&] { command(engine, runsc({verb})); });
  } catch (const Error& error) {
    if (std::string_view{error.what()}.find(if_so_already) == std::string_view::npos) throw;
  }
}

// runsc's own words go on for pages.
Error explain_checkpoint(std::string_view report) {
  constexpr std::string_view kDentry = "gofer.dentry(\"";
  const size_t start = report.find(kDentry);
  const size_t end = report.find("\").beforeSave: deleted", start);
  if (end == std::string_view::npos)
    return Error(Code::internal, report.substr(0, std::min<size_t>(report.find('\n'), 500)));
  return Error(Code::failed_precondition, "gVisor cannot save a sandbox while the deleted file /",
               report.substr(start + kDentry.size(), end - start - kDentry.size()),
               " is open: end the process that uses it, or keep such files in /tmp")
      .with("reason", "deleted_file_open");
}

}  // namespace

Traits Gvisor::traits() const {
  return {Engine::gvisor, "gVisor", Isolation::user_space_kernel, LinkKind::veth};
}

std::string Gvisor::inspect() const {
  // "runsc version release-20240729.0", or "0.0~20240729.0" from Debian.
  const std::string output = run_tool({program(), "--version"});
  const size_t year = std::min(output.find("20"), output.size());
  const auto release = parse_number<int>(std::string_view{output}.substr(year, 8));
  if (!release || *release < kOldestRelease) {
    throw Error(Code::failed_precondition, program(), " is not runsc ", kOldestRelease,
                " or later: run `sudo scripts/setup`, or name a newer one in SPACE_RUNSC");
  }
  if (!fs::exists("/dev/loop-control")) {
    throw Error(Code::failed_precondition, "this host has no loop devices: run `modprobe loop`");
  }
  return cat(*release);
}

HostLimits Gvisor::host_limits(const Size& size) const {
  // These limits end the whole sandbox, so they lie beyond those that the agent enforces inside.
  // Each guest process costs the host threads and kernel memory of its own.
  return {(size.memory_mib + 256 + size.process_limit() / 2) * kMiB,
          256 + 4 * size.process_limit()};
}

// One device for each image, so that all its sandboxes share one superblock and its page cache.
std::shared_ptr<Gvisor::OpenImage> Gvisor::open_image(const fs::path& image) {
  constexpr size_t kMostOpen = 32;  // One that is dropped stays for as long as it is mounted.
  const std::scoped_lock lock{images_mutex_};
  struct stat file{};
  check(::stat(image.c_str(), &file), "find ", image);
  const std::pair key{file.st_dev, file.st_ino};
  if (!images_.contains(key)) {
    auto open = std::make_shared<OpenImage>(LoopDevice{image, Access::read_only}, std::nullopt,
                                            open_file(image, O_PATH), now());
    in_private_mounts([&] {
      mount_new("erofs", "/run", MS_RDONLY, {}, open->device.path());
      open->mount.emplace("/run", Access::read_only);
    });
    if (images_.size() == kMostOpen)
      images_.erase(std::ranges::min_element(
          images_, {}, [](const auto& entry) { return entry.second->last_used; }));
    images_.emplace(key, std::move(open));
  }
  images_.at(key)->last_used = now();
  return images_.at(key);
}

void Gvisor::drop_removed_images() {
  const std::scoped_lock lock{images_mutex_};
  std::erase_if(images_, [](const auto& entry) {
    return fs::hard_link_count(path_of(entry.second->file)) == 0;
  });
}

pid_t Gvisor::launch(const Plan& plan) {
  const std::shared_ptr<OpenImage> image = open_image(plan.image);
  const LoopDevice disk{plan.disk, Access::read_write};
  std::vector<LoopDevice> volumes;
  volumes.reserve(plan.drives.size());
  for (const Drive& drive : plan.drives) volumes.emplace_back(drive.file, drive.access());
  pid_t pid = 0;
  in_private_mounts([&] {
    Bindings contents;
    for (const auto& [name, file] : plan.kit)
      contents.emplace_back("/run/" + name, Binding{file, Access::read_only});
    contents.emplace_back("/run/keeper", Binding{files_.agent, Access::read_only});
    if (plan.snapshot)
      contents.emplace_back("/run/snapshot", Binding{plan.snapshot->folder, Access::read_only});
    mount_new("tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755");
    for (const auto& [target, binding] : contents) binding.attach(target);
    Binding{path_of(plan.link.guest_side()), Access::read_only}.attach("/run/network");
    mount_layers(image->device.path(), disk.path(), "/run");
    for (size_t i = 0; i < volumes.size(); ++i)
      mount_volume(volumes[i].path(), "/run/" + Drive::name(i), plan.drives[i].read_only);
    fs::remove_all("/run/disk/tmp");
    make_folder("/run/disk/tmp");
    write_file("/run/config.json", to_text(oci_spec(plan)));
    describe_size(plan.size);
    // Release 20240729 takes any namespace for the host's if it sees a file in here, as it does on
    // new kernels.
    mount_new("tmpfs", "/proc/sys/net", MS_RDONLY);

    const NetworkVisit network{plan.link.host_side()};
    skip_barrier_registration();
    pid = spawn_engine(plan, launch_command(plan), {}, take_turn().get());
  });
  return pid;
}

// Release 20240729 wakes 2,500 times a second to tune its system calls, which takes 5% of a core.
std::optional<pid_t> Gvisor::restless_process(pid_t engine) const {
  return parse_number<pid_t>(trim(read_file_or_empty(cat("/proc/", engine, "/root", kPidFile))));
}

Task<> Gvisor::boot(pid_t engine) {
  return offload([engine] { command(engine, runsc({"start"})); });
}

Task<> Gvisor::until_launched(pid_t engine) {
  return offload([engine] { in_mounts_of(engine, take_turn); });
}

Task<> Gvisor::pause(pid_t engine) { return change_state(engine, "pause", "in state paused"); }
Task<> Gvisor::resume(pid_t engine) { return change_state(engine, "resume", "in state running"); }

Task<> Gvisor::save(pid_t engine, SnapshotKind /*kind*/, fs::path folder) {
  co_await offload([&] {
    const Fd disk = open_file(cat("/proc/", engine, "/root/run/disk"), O_RDONLY | O_DIRECTORY);
    // Leaves the second sync only what runsc itself flushes.
    [[maybe_unused]] const auto head_start =
        std::async(std::launch::async, [&] { ::syncfs(disk.get()); });
    try {
      // Without --leave-running, a checkpoint that fails takes the sandbox with it.
      command(engine,
              runsc({"checkpoint", "--leave-running", "--compression=none",
                     "--image-path=/proc/self/fd/4"}),
              open_file(folder, O_RDONLY | O_DIRECTORY).get());
    } catch (const Error& error) {
      throw explain_checkpoint(error.what());
    }
    // Nothing writes to it now, so a sync does what a freeze would, which a crash could leave on.
    check(::syncfs(disk.get()), "sync the sandbox's disk");
    for (size_t index = 0;
         const Fd volume{::open(cat("/proc/", engine, "/root/run/", Drive::name(index)).c_str(),
                                O_RDONLY | O_CLOEXEC)};
         ++index)
      check(::syncfs(volume.get()), "sync a volume");
  });
}

// Unless it is a spare, runsc was launched with the snapshot, and needs no more from us.
Task<> Gvisor::restore(pid_t engine, fs::path /*folder*/) {
  const std::string launched_as = read_file_or_empty(cat("/proc/", engine, "/cmdline"));
  if (std::ranges::count(split(launched_as, '\0'), "create") > 0)
    co_await offload([engine] { command(engine, restore_command()); });
}

}  // namespace space::runtime
