#include "guest/docker/daemon.hpp"

#include <sys/mount.h>

#include "base/json.hpp"
#include "base/mount.hpp"
#include "guest/disks.hpp"
#include "guest/docker/bridges.hpp"
#include "guest/docker/layout.hpp"

namespace space::guest::docker {
namespace {

// Under this cgroup, the sandbox's limits and its freezer apply to containers too.
constexpr const char* kCgroup = "/workload/containers";

// On gVisor the host mounts this, because only it can reach the disk.
void mount_data_folder() {
  const fs::path disk = own_file("disk");
  mount_volume(find_disk(""), disk, false);
  const fs::path data = disk / protocol::kDockerDataOnDisk;
  make_folder(data, 0710);
  make_folder(protocol::kDockerData);
  check(::mount(data.c_str(), protocol::kDockerData, nullptr, MS_BIND, nullptr), "mount ", data);
  check(::umount(disk.c_str()), "unmount ", disk);
}

// The daemon crashes if it cannot start a thread, so containers must leave it some.
void limit_processes_of_containers(uint32_t sandbox_limit) {
  const fs::path cgroup = cat("/sys/fs/cgroup", kCgroup);
  write_file(cgroup.parent_path() / "cgroup.subtree_control", "+pids");
  make_folder(cgroup);
  write_file(cgroup / "pids.max", cat(sandbox_limit - std::min(sandbox_limit / 4, 512U)));
}

json::object& section(json::object& settings, const char* name) {
  json::value& found = settings[name];
  return found.is_object() ? found.get_object() : found.emplace_object();
}

// Returns the image's settings for the daemon, with those that a sandbox depends on.
json::object daemon_settings(const std::string& group) {
  constexpr const char* kFile = "/etc/docker/daemon.json";
  const std::string text = read_file_or_empty(kFile);
  const json::value given = parse_json(trim(text).empty() ? "{}" : text, kFile);
  if (!given.is_object()) throw Error(Code::invalid_argument, kFile, " must hold a JSON object");
  json::object settings = given.get_object();
  settings["cgroup-parent"] = kCgroup;
  settings.erase("exec-opts");  // These could choose systemd's cgroup driver.
  // The agent must find the daemon, its data and its containerd in their usual places.
  for (const char* key : {"data-root", "hosts", "pidfile", "containerd"}) settings.erase(key);
  if (group != "0") settings.emplace("group", group);
  if (fs::exists(gvisor_mark())) {
    // Docker's own storage drivers need extended attributes that gVisor refuses to store.
    section(settings, "features")["containerd-snapshotter"] = true;
    settings.erase("storage-driver");
    settings.erase("firewall-backend");
    settings["ip6tables"] = false;
    settings["mtu"] = kGvisorMtu;
    section(section(settings, "default-network-opts"), "bridge")["com.docker.network.driver.mtu"] =
        cat(kGvisorMtu);
  }
  return settings;
}

}  // namespace

protocol::App prepare_daemon(Kernel kernel, const protocol::Identity& identity) {
  std::string path{kStandardPath};
  for (const auto& [name, value] : identity.env) {
    if (name == "PATH") path = cat(value, ':', kStandardPath);
  }
  make_folder(wrappers());
  const auto wrap = [](const char* name) {
    fs::create_symlink(protocol::kAgentPath, wrappers() / name);
  };
  wrap("dockerd");
  wrap("runc");
  protocol::App app{.name = "space.dockerd",
                    .argv = {wrappers() / "dockerd", cat(find_user(identity.user).credentials.gid)},
                    .env = {{"PATH", cat(wrappers(), ':', path)}},
                    .cwd = "/",
                    .user = "root"};
  if (kernel == Kernel::gvisor) {
    write_file(gvisor_mark(), "");
    wrap("containerd");
    // gVisor has no nftables, and Docker 28 and later would need the `raw` table.
    const auto iptables = find_executable("iptables-legacy", {"PATH=" + path});
    if (!iptables)
      throw Error(Code::failed_precondition,
                  "the image has no iptables-legacy: install iptables, or on Alpine and Fedora "
                  "iptables-legacy");
    fs::create_symlink(*iptables, wrappers() / "iptables");
    app.env.push_back({"DOCKER_INSECURE_NO_IPTABLES_RAW", "1"});
  } else {
    wrap("modprobe");
    if (std::ranges::count(identity.mounts, protocol::kDockerData, &protocol::Mount::path) == 0)
      mount_data_folder();
  }
  write_file(anchor_file(), identity.trust_anchor);
  limit_processes_of_containers(identity.process_limit);
  // The guest's /run is on its disk, and Docker expects these to be gone after a boot.
  fs::remove(kPidFile);
  for (const char* folder : {"/var/run/docker", "/run/containerd"})
    mount_new("tmpfs", folder, 0, "mode=711");
  return app;
}

void dockerd_main(const std::vector<std::string>& arguments) {
  const fs::path file = own_file("daemon.json");
  write_file(file, to_text(daemon_settings(arguments.at(1))), 0600);
  // When memory runs out, a container should be killed, and not the daemon that runs them all.
  write_file("/proc/self/oom_score_adj", "-500");
  exec_wrapped("dockerd", {"dockerd", "--config-file", file});
}

// gVisor's overlays mark an opaque folder with a `user.` attribute, and it cannot store the usual
// `trusted.` one. containerd has no setting for that, but does it in a user namespace, which it
// detects by this file.
void containerd_main(std::vector<std::string> arguments) {
  const fs::path fake = own_file("uid_map");
  write_file(fake, "0 0 65536\n");
  check(::mount(fake.c_str(), cat("/proc/", ::getpid(), "/uid_map").c_str(), nullptr, MS_BIND,
                nullptr),
        "mount ", fake);
  exec_wrapped("containerd", std::move(arguments));
}

std::string wrapped_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::string folders = "PATH=";
  for (const std::string_view folder : split(path == nullptr ? kStandardPath : path, ':')) {
    if (folder != wrappers()) folders += cat(folder, ':');
  }
  if (auto program = find_executable(name, {folders})) return *program;
  throw Error(Code::not_found, "the image has no ", name, ": install Docker Engine with it");
}

void exec_wrapped(const std::string& name, std::vector<std::string> arguments) {
  arguments.at(0) = wrapped_program(name);
  ::execv(arguments[0].c_str(), pointers_to(arguments).data());
  throw Error::from_errno(errno, "run " + arguments[0]);
}

}  // namespace space::guest::docker
