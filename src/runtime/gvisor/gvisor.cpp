#include "runtime/gvisor/gvisor.hpp"

#include <sys/mount.h>
#include <sys/resource.h>

#include "base/mount.hpp"
#include "base/subprocess.hpp"
#include "protocol/messages.hpp"

namespace space::runtime {
namespace {

// Older ones cannot checkpoint with a connection open.
constexpr int kOldestRelease = 20240729;

// All paths are in the engine's own mount namespace, on a tmpfs over /run.
json::value oci_spec(const Size& size) {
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
      {"mounts", json::array{mount("tmpfs", "tmpfs", "/.space", {"mode=755"}),
                             mount("bind", "/run/space-guest", protocol::kAgentPath, {"ro"}),
                             mount("tmpfs", "tmpfs", "/dev/shm",
                                   {"mode=1777", cat("size=", size.memory_mib * kMiB / 2)}),
                             mount("cgroup", "cgroup", "/sys/fs/cgroup", {}),
                             mount("bind", "/run/disk/tmp", "/tmp", {"rw", "mode=1777"})}},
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
  // Two at least, which is gVisor's own floor: on one, programs drop locks that they still need.
  write_file(root / "cpuset/guest/cpuset.cpus", cat("0-", std::max<int64_t>(size.vcpu, 2) - 1));
  write_file(root / "memory/guest/memory.limit_in_bytes", cat(size.memory_mib * kMiB));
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
fs::path Gvisor::device_for(const fs::path& image) {
  const std::scoped_lock lock{images_mutex_};
  if (!images_.contains(image)) {
    OpenImage open{LoopDevice{image, Access::read_only}};
    in_private_mounts([&] {
      mount_new("erofs", "/run", MS_RDONLY, {}, open.device.path());
      open.mount.emplace("/run", Access::read_only);
    });
    images_.emplace(image, std::move(open));
  }
  return images_.at(image).device.path();
}

pid_t Gvisor::launch(const Plan& plan) {
  const fs::path image = device_for(plan.image);
  const LoopDevice disk{plan.disk, Access::read_write};
  pid_t pid = 0;
  in_private_mounts([&] {
    const Binding runsc{program(), Access::read_only};
    const Binding agent{files_.agent, Access::read_only};
    mount_new("tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755");
    runsc.attach("/run/runsc");
    agent.attach("/run/space-guest");
    Binding{path_of(plan.link.guest_side()), Access::read_only}.attach("/run/network");
    mount_layers(image, disk.path(), "/run");
    fs::remove_all("/run/disk/tmp");
    make_folder("/run/disk/tmp");
    write_file("/run/config.json", to_text(oci_spec(plan.size)));
    describe_size(plan.size);
    // Release 20240729 takes any namespace for the host's if it sees a file in here, as it does on
    // new kernels.
    mount_new("tmpfs", "/proc/sys/net", MS_RDONLY);

    const NetworkVisit network{plan.link.host_side()};
    // gVisor's own overlay keeps every file's metadata on its heap, so the host's does the job.
    pid = spawn_engine(plan, {"/run/runsc", "--root=/run/state", "--overlay2=none",
                              "--net-disconnect-ok", "run", "--bundle=/run", plan.id.str()});
  });
  return pid;
}

}  // namespace space::runtime
