#include "runtime/gvisor/bundle.hpp"

#include <sys/mount.h>
#include <sys/resource.h>

#include "base/mount.hpp"
#include "protocol/messages.hpp"

namespace space::runtime::gvisor {
namespace {

json::object init_process(const LaunchPlan& plan) {
  // These capabilities apply only inside the guest. They include all of Docker's defaults, because
  // a program cannot start if it has a file capability that is missing here.
  json::array capabilities;
  for (const char* name : {"AUDIT_WRITE", "CHOWN",       "DAC_OVERRIDE", "DAC_READ_SEARCH",
                           "FOWNER",      "FSETID",      "IPC_LOCK",     "IPC_OWNER",
                           "KILL",        "MKNOD",       "NET_ADMIN",    "NET_BIND_SERVICE",
                           "NET_RAW",     "SETFCAP",     "SETGID",       "SETPCAP",
                           "SETUID",      "SYS_ADMIN",   "SYS_CHROOT",   "SYS_NICE",
                           "SYS_PTRACE",  "SYS_RESOURCE"})
    capabilities.emplace_back(cat("CAP_", name));
  // A privileged container asks for every capability that there is.
  for (const char* name :
       {"AUDIT_CONTROL", "AUDIT_READ", "BLOCK_SUSPEND", "BPF", "CHECKPOINT_RESTORE", "LEASE",
        "LINUX_IMMUTABLE", "MAC_ADMIN", "MAC_OVERRIDE", "NET_BROADCAST", "PERFMON", "SYS_BOOT",
        "SYSLOG", "SYS_MODULE", "SYS_PACCT", "SYS_RAWIO", "SYS_TIME", "SYS_TTY_CONFIG",
        "WAKE_ALARM"}) {
    if (plan.runs_containers) capabilities.emplace_back(cat("CAP_", name));
  }
  // gVisor allocates a whole stack up front, up to 2 MiB, so a small limit saves memory in the
  // agent. The agent raises the limit for its children.
  const json::object small_stack{
      {"type", "RLIMIT_STACK"}, {"soft", 128 * kKiB}, {"hard", RLIM_INFINITY}};
  return {{"args", json::array{protocol::kAgentPath}},
          {"cwd", "/"},
          {"rlimits", json::array{small_stack}},
          {"user", json::object{{"uid", 0}, {"gid", 0}}},
          {"capabilities", json::object{{"bounding", capabilities},
                                        {"effective", capabilities},
                                        {"permitted", capabilities}}}};
}

json::array guest_mounts(const LaunchPlan& plan) {
  json::array mounts{oci_mount("tmpfs", "tmpfs", protocol::kAgentFolder, {"mode=755"}),
                     oci_mount("bind", "/run/space-guest", protocol::kAgentPath, {"ro"}),
                     oci_mount("tmpfs", "tmpfs", "/dev/shm",
                               {"mode=1777", cat("size=", plan.size.memory_mib * kMiB / 2)}),
                     oci_mount("cgroup", "cgroup", "/sys/fs/cgroup", {})};
  if (plan.runs_containers &&
      std::ranges::count(plan.drives, protocol::kDockerData, &Drive::path) == 0)
    mounts.push_back(oci_mount("bind", docker_data_folder(), protocol::kDockerData, {"rw"}));
  for (size_t index = 0; const Drive& drive : plan.drives)
    mounts.push_back(oci_mount("bind", "/run/" + Drive::name(index++), drive.path,
                               {drive.read_only ? "ro" : "rw"}));
  return mounts;
}

}  // namespace

json::object oci_mount(const char* type, const std::string& source, const std::string& target,
                       json::array options) {
  return {
      {"type", type}, {"source", source}, {"destination", target}, {"options", std::move(options)}};
}

fs::path docker_data_folder() { return fs::path{"/run/disk"} / protocol::kDockerDataOnDisk; }

Bundle make_bundle(const LaunchPlan& plan) {
  const json::object network{{"type", "network"}, {"path", "/run/network"}};
  Bundle bundle{
      .spec = {{"ociVersion", "1.0.2"},
               {"root", json::object{{"path", "/run/root"}}},
               {"process", init_process(plan)},
               {"mounts", guest_mounts(plan)},
               {"linux",
                json::object{{"cgroupsPath", "/guest"}, {"namespaces", json::array{network}}}}},
      .flags = {
          "--root=/run/state",
          "--platform=systrap",
          // Use the host's overlayfs instead of gVisor's own overlay, which keeps file metadata
          // in memory and would lose it when the engine exits.
          "--overlay2=none",
          "--allow-suid",
          // Raw sockets are safe to allow, because the guest's link leads only to the gateway.
          "--net-raw",
          // Handle each packet on the thread that has it. Queues between threads would cost
          // memory, and a wake-up in each direction.
          "--qdisc=none",
          "--network-processors-per-channel=1",
          "--in-sandbox-cgroup=v2",
          // Protect PID 1 from signals as Linux does. Otherwise `kill 1` would end the sandbox.
          "--signal-unkillable-policy=linux",
          // Do not keep connections that leave the guest alive across a restore, because their
          // peers are gone by then.
          "--allow-live-tcp-migration=false",
      }};
  if (plan.runs_containers) {
    // Docker announces each container's address on its bridge with a packet socket. And nothing
    // else changes the mounted folders, so gVisor need not ask the host about a file at each use.
    bundle.flags.insert(bundle.flags.end(),
                        {"--allow-packet-socket-write", "--file-access-mounts=exclusive"});
  }
  return bundle;
}

void mount_fake_cgroups(const Size& size) {
  const fs::path root = "/sys/fs/cgroup";
  mount_new("tmpfs", root, MS_NOSUID | MS_NODEV | MS_NOEXEC);
  for (const char* controller :
       {"blkio", "cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "systemd"}) {
    make_folder(root / controller / "guest");
    write_file(root / controller / "guest/cgroup.procs", "");
  }
  write_file(root / "cpu/guest/cpu.cfs_quota_us", "-1");
  write_file(root / "cpu/guest/cpu.cfs_period_us", "100000");
  // Show at least three CPUs. runsc runs as many threads at once as there are CPUs here, and with
  // only two, both may spin for 10 ms while a third thread has work. The agent uses CPU affinity to
  // restrict processes to the sandbox's real number, or to two if it has only one.
  write_file(root / "cpuset/guest/cpuset.cpus", cat("0-", std::max<int64_t>(size.vcpu, 3) - 1));
  write_file(root / "memory/guest/memory.limit_in_bytes", cat(size.memory_mib * kMiB));
  write_file(root / "devices/guest/devices.list", "");
  write_file(root / "devices/guest/devices.allow", "");
}

}  // namespace space::runtime::gvisor
