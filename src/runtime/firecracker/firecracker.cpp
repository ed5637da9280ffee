#include "runtime/firecracker/firecracker.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/mount.hpp"
#include "base/subprocess.hpp"
#include "http/client.hpp"
#include "runtime/firecracker/requests.hpp"
#include "runtime/host/mounts.hpp"

namespace space::runtime {

namespace fc = firecracker;

namespace {

constexpr Duration kCallTimeout = 60s;
constexpr Duration kSaveTimeout = 10min;

constexpr const char* kStateFile = "state";

Task<Stream> connect_to_api(pid_t engine) { return connect_in_jail(engine, fc::kApiSocket); }

// Retries until the API socket accepts a connection. Firecracker starts listening a few
// milliseconds after its launch, and does not signal when it has.
Task<Stream> connect_when_listening(pid_t engine) {
  for (;;) {
    try {
      co_return co_await connect_to_api(engine);
    } catch (const Error& error) {
      if (error.system_errno() != ENOENT && error.system_errno() != ECONNREFUSED) throw;
    }
    co_await sleep_for(1ms);
  }
}

Task<> send_request(Task<Stream> connection, http::Request request) {
  const std::string what = cat(request.method, ' ', request.target);
  http::Client client{co_await std::move(connection), "localhost"};
  const http::Response head = co_await client.begin(std::move(request));
  if (head.status / 100 == 2) co_return;
  const std::string fault = co_await client.reader().read_body(64 * kKiB);
  throw Error(Code::failed_precondition, "Firecracker refused ", what, ": ", fault);
}

Task<> call(Task<Stream> connection, http::Request request, Duration timeout = kCallTimeout) {
  return with_deadline(timeout, "a call to Firecracker",
                       send_request(std::move(connection), std::move(request)));
}

// Each entry is a name inside the jail, and the host file that is mounted there.
using JailFiles = std::vector<std::pair<const char*, fs::path>>;

// Creates the files of a snapshot and bind-mounts them into the jail of a running Firecracker. It
// gets only these files, only while it writes them, and never the folder that holds them.
void bind_into_jail(pid_t engine, const JailFiles& files) {
  struct stat jail{};
  check(::stat(cat("/proc/", engine, "/root/").c_str(), &jail), "find the jail");
  for (const auto& [name, file] : files) {
    const Fd created = open_file(file, O_WRONLY | O_CREAT | O_EXCL);
    check(::fchown(created.get(), jail.st_uid, jail.st_gid), "hand over ", file);
    const Binding binding{file, Access::read_write};
    in_mounts_of(engine, [&] {
      // A server that crashed during a save may have left a mount here. UMOUNT_NOFOLLOW ignores a
      // symlink that a compromised Firecracker could have put in its place.
      ::umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW);
      binding.attach(name);
    });
  }
}

void unbind_from_jail(pid_t engine, const JailFiles& files) {
  for (const auto& [name, file] : files) {
    // Let every user read the file, because the engine that restores it runs as another user. The
    // permissions of the file's folder keep other users out.
    if (::chown(file.c_str(), 0, 0) == 0) ::chmod(file.c_str(), 0444);
    in_mounts_of(engine, [&] { ::umount2(name, MNT_DETACH | UMOUNT_NOFOLLOW); });
  }
}

Task<> save_into(pid_t engine, SnapshotKind kind, const JailFiles& files) {
  co_await offload([&] { bind_into_jail(engine, files); });
  co_await call(connect_to_api(engine), fc::save_request(kind), kSaveTimeout);
}

}  // namespace

Traits Firecracker::traits() const {
  return {.engine = Engine::firecracker,
          .title = "Firecracker",
          .isolation = Isolation::kvm,
          .link = NetDevice::tap,
          .saves_diffs = true,
          .max_vcpu = 32};
}

Firecracker::Programs Firecracker::programs() const {
  const fs::path program = locate_engine(program_, system_dir_, "firecracker", "SPACE_FIRECRACKER");
  // The jailer is next to Firecracker. In a release archive both names have a version suffix, so
  // use the same suffix.
  constexpr std::string_view kName = "firecracker";
  const std::string name = program.filename();
  const fs::path jailer = program.parent_path() /
                          ("jailer" + (name.starts_with(kName) ? name.substr(kName.size()) : ""));
  if (::access(jailer.c_str(), X_OK) < 0) {
    throw Error(Code::failed_precondition, "Firecracker only runs under its jailer, and ", jailer,
                " is missing: put the one from the same release there");
  }
  return {program, jailer};
}

std::string Firecracker::inspect() const {
  const auto version_of = [](const fs::path& program) {
    return fc::supported_version(program, run_tool({program, "--version"}));
  };
  const auto [program, jailer] = programs();
  std::string version = version_of(program);
  if (const std::string other = version_of(jailer); other != version) {
    throw Error(Code::failed_precondition, jailer, " is version ", other, " and Firecracker is ",
                version, ": take both from the same release");
  }
  require_kvm();
  files_.require_kernel();
  return version;
}

EngineFiles Firecracker::engine_files() const {
  const auto [program, jailer] = programs();
  return {{"firecracker", program},
          {"jailer", jailer},
          {"vmlinux", files_.kernel},
          {"initramfs", files_.initramfs}};
}

HostLimits Firecracker::host_limits(const Size& size, int64_t /*process_limit*/) const {
  // The extra memory is for the jail's copy of the executable, KVM's page tables and the disk
  // cache. The extra tasks are for Firecracker's own threads.
  return {(size.memory_mib + size.memory_mib / 256 + 128) * kMiB, size.vcpu + 16};
}

pid_t Firecracker::launch(const LaunchPlan& plan) {
  const fc::Jail jail{plan.id, plan.link.owner(), "/run"};
  const fs::path root = jail.root();
  require_kvm();

  pid_t pid = 0;
  in_private_mounts([&] {
    Bindings contents = vm_bindings(plan, root);
    contents.emplace_back(jail.firecracker(),
                          Binding{plan.engine_files.at("firecracker"), Access::read_only});
    contents.emplace_back(jail.jailer(),
                          Binding{plan.engine_files.at("jailer"), Access::read_only});
    contents.emplace_back(jail.network(),
                          Binding{path_of(plan.link.host_side()), Access::read_only});
    if (plan.snapshot) {
      contents.emplace_back(root / fc::kLoadedState,
                            Binding{plan.snapshot->folder / kStateFile, Access::read_only});
      contents.emplace_back(root / fc::kLoadedMemory,
                            Binding{plan.snapshot->memory, Access::read_only});
    }
    mount_new("tmpfs", jail.base, MS_NOSUID, "mode=755,size=64m");
    for (const auto& [target, binding] : contents) binding.attach(target);
    write_file(root / fc::kConfigFile,
               to_text(fc::configuration(plan.size, plan.throttle, plan.drives)));

    // The jailer enters the sandbox's network namespace by itself, but only later. Starting it
    // there means that it never sees the host's network.
    const ScopedNetns network{plan.link.host_side()};
    // CLONE_NEWPID applies only to children created afterwards, so the jailer becomes PID 1 of a
    // namespace in which it sees no other process.
    check(::unshare(CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS), "create namespaces");
    pid = spawn_engine(plan, fc::command_line(jail, plan.snapshot ? fc::Start::wait_for_snapshot
                                                                  : fc::Start::boot));
  });
  return pid;
}

Task<> Firecracker::pause(pid_t engine) {
  return call(connect_to_api(engine), fc::pause_request());
}
Task<> Firecracker::resume(pid_t engine) {
  return call(connect_to_api(engine), fc::resume_request());
}
Task<> Firecracker::restore(pid_t engine, fs::path /*folder*/) {
  return call(connect_when_listening(engine), fc::load_request());
}

Task<> Firecracker::save(pid_t engine, SnapshotKind kind, fs::path folder) {
  const JailFiles files{{fc::kSavedState, folder / kStateFile},
                        {fc::kSavedMemory, folder / SnapshotFiles::kMemory}};
  co_await finally(save_into(engine, kind, files),
                   offload([&] { unbind_from_jail(engine, files); }));
}

}  // namespace space::runtime
