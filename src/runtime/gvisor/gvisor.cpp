#include "runtime/gvisor/gvisor.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <future>

#include "base/mount.hpp"
#include "base/subprocess.hpp"
#include "runtime/gvisor/bundle.hpp"
#include "runtime/gvisor/deleted_files.hpp"
#include "runtime/gvisor/legacy.hpp"

namespace space::runtime {
namespace {

using Arguments = std::vector<std::string>;

// The first release of runsc that supports every flag that SPACE passes.
constexpr int kMinRelease = 20261203;

// runsc looks for its helper programs in a folder of this name next to its executable. EngineFiles
// is a flat list, so in it each helper is named "gvisor-bin.NAME".
constexpr std::string_view kHelpers = "gvisor-bin";

// These paths are in the engine's own mount namespace.
constexpr const char* kRunsc = "/run/runsc";
constexpr const char* kPidFile = "/run/sandbox.pid";

// gVisor holds its whole state on its heap during a save or a restore, in buffers that grow by
// copying. Memory use peaks at almost seven times the state's size for a save, and at three times
// for a restore.
constexpr int64_t kHeapPerByteSaved = 8;
constexpr int64_t kHeapPerByteRestored = 4;

fs::path path_in_engine(std::string name) {
  if (name.starts_with(kHelpers)) name[kHelpers.size()] = '/';
  return "/run/" + name;
}

// Returns the command line of the engine's main process: the shim, which is mounted under the name
// "keeper" and runs runsc. See guest/shim.hpp.
Arguments shim_command(const LaunchPlan& plan, const Arguments& flags, bool watches_memory) {
  const Arguments action = plan.snapshot ? Arguments{"restore", "--detach",
                                                     "--image-path=/run/snapshot", "--bundle=/run"}
                                         : Arguments{"run", "--detach", "--bundle=/run"};
  Arguments argv{"/run/keeper", kPidFile, cat(watches_memory ? plan.size.memory_mib : 0),
                 cat(plan.size.vcpu), kRunsc};
  argv.insert(argv.end(), flags.begin(), flags.end());
  argv.insert(argv.end(), action.begin(), action.end());
  argv.insert(argv.end(), {cat("--pid-file=", kPidFile), plan.id.str()});
  return argv;
}

// The command line of a running engine, read from /proc. An earlier version of the server may have
// launched the engine with other flags, and later calls to runsc must repeat those.
struct EngineCommandLine {
  explicit EngineCommandLine(pid_t engine) {
    const std::string line = read_file_or_empty(cat("/proc/", engine, "/cmdline"));
    const std::vector<std::string_view> words = split(line, '\0');
    const auto program = std::ranges::find(words, kRunsc);
    if (program == words.end()) return;
    const auto verb = std::find_if(program + 1, words.end(),
                                   [](std::string_view word) { return !word.starts_with('-'); });
    runsc.assign(program, verb);
    was_restored = verb != words.end() && *verb == "restore";
    container = words.back();
  }

  Arguments runsc;  // runsc and its global flags. Empty if the engine has exited.
  bool was_restored = false;
  std::string container;
};

constexpr Duration kRunscTimeout = 10min;

// Takes the lock that allows one runsc call at a time on this engine. Call it in the engine's mount
// namespace. runsc inherits the descriptor, so the lock stays held if the server crashes, and the
// next server waits for that runsc to finish.
Fd lock_runsc() {
  Fd lock = open_file("/run/config.json", O_RDONLY);
  lock_exclusively(lock, "an earlier call to runsc", kRunscTimeout);
  return lock;
}

// Runs `action` on the engine's container, with the runsc executable that the engine was launched
// with. runsc gets `folder` as descriptor 4. Blocks.
void run_runsc(pid_t engine, const Arguments& action, int folder = -1,
               Duration timeout = kRunscTimeout) {
  in_mounts_of(engine, [&] {
    const Fd lock = lock_runsc();
    // Read the command line only now, because the engine may have exited during the wait for the
    // lock.
    const EngineCommandLine launched{engine};
    if (launched.runsc.empty()) throw Error(Code::unavailable, "the engine has ended");
    Arguments argv = launched.runsc;
    argv.insert(argv.end(), action.begin(), action.end());
    argv.push_back(launched.container);
    run_tool(argv, timeout, {lock.get(), folder});
  });
}

// Runs `runsc pause` or `runsc resume`, and succeeds if the container is in that state already.
// runsc reports this case only in its error text, with no exit code of its own, so the text is
// matched against `already_in_state`. Asking `runsc state` first would cost a second process.
Task<> change_state(pid_t engine, const char* verb, std::string_view already_in_state) {
  try {
    co_await offload([&] { run_runsc(engine, {verb}); });
  } catch (const Error& error) {
    if (std::string_view{error.what()}.find(already_in_state) == std::string_view::npos) throw;
  }
}

Fd open_disk(pid_t engine) {
  return open_file(cat("/proc/", engine, "/root/run/disk"), O_RDONLY | O_DIRECTORY);
}

// Turns runsc's error output for a failed checkpoint, which can be pages long, into a short error.
Error explain_checkpoint(std::string_view report) {
  if (auto error = gvisor::legacy::explain_checkpoint(report)) return *error;
  if (const auto file = gvisor::unsaved_file(report)) {
    return gvisor::deleted_file_open(
        cat("gVisor cannot save a deleted FIFO, link or socket that is still open: end the process "
            "that uses ",
            *file, ", or create such files in /dev/shm"));
  }
  return Error(Code::internal, report.substr(0, std::min<size_t>(report.find('\n'), 500)));
}

}  // namespace

Traits Gvisor::traits() const {
  return {.engine = Engine::gvisor,
          .title = "gVisor",
          .isolation = Isolation::user_space_kernel,
          .link = NetDevice::veth,
          .layers_on_host = "/run"};
}

std::string Gvisor::inspect() const {
  // The output is like "runsc version release-20261207.0". A runsc that was built from the Go
  // module has a version like "v0.0.0-20261203234649-…".
  const std::string output = run_tool({program(), "--version"});
  const size_t year = std::min(output.find("20"), output.size());
  const auto release = parse_number<int>(std::string_view{output}.substr(year, 8));
  if (!release || *release < kMinRelease) {
    throw Error(Code::failed_precondition, program(), " is not runsc ", kMinRelease,
                " or later: run `sudo scripts/setup`, or name a newer one in SPACE_RUNSC");
  }
  if (gvisor::legacy::is_legacy_engine(engine_files())) {
    throw Error(Code::failed_precondition, program(), " lacks the folder ", kHelpers,
                " beside it: unpack the whole release, or run `sudo scripts/setup`");
  }
  if (!fs::exists("/dev/loop-control")) {
    throw Error(Code::failed_precondition, "this host has no loop devices: run `modprobe loop`");
  }
  return cat(*release);
}

fs::path Gvisor::program() const {
  return locate_engine(fs::is_directory(runsc_) ? runsc_ / "runsc" : runsc_, system_dir_, "runsc",
                       "SPACE_RUNSC");
}

EngineFiles Gvisor::engine_files() const {
  const fs::path runsc = program();
  EngineFiles found{{"runsc", runsc}, {"space-guest", files_.agent}};
  std::error_code missing;  // Ignored here, because `inspect` reports a missing folder.
  for (const auto& helper : fs::directory_iterator{runsc.parent_path() / kHelpers, missing}) {
    const std::string name = helper.path().filename();
    if (helper.is_regular_file() && is_alphanumeric_or(name, "._-"))
      found.emplace(cat(kHelpers, '.', name), helper.path());
  }
  return found;
}

HostLimits Gvisor::host_limits(const Size& size, int64_t process_limit) const {
  // Exceeding these limits can kill the whole sandbox, so they are higher than the limits that the
  // agent enforces inside. Each guest process costs the host threads and kernel memory. Each CPU
  // also keeps filling memory between the shim's alarm and the agent's freezing of the processes.
  return {.memory_bytes = (size.memory_mib + 256 + process_limit / 2 + 256 * size.vcpu) * kMiB,
          .tasks = 256 + 4 * process_limit,
          .denies_devices = true};
}

int64_t Gvisor::memory_to_save(pid_t engine) const {
  const auto sentry =
      parse_number<pid_t>(trim(read_file(cat("/proc/", engine, "/root", kPidFile))));
  return kHeapPerByteSaved * gvisor::deleted_file_bytes(sentry.value_or(0));
}

int64_t Gvisor::memory_to_restore(const fs::path& folder) const {
  std::error_code missing;  // Ignored here, because verifying the snapshot reports a missing file.
  const uintmax_t state_bytes = fs::file_size(folder / "checkpoint.img", missing);
  return missing ? 0 : kHeapPerByteRestored * static_cast<int64_t>(state_bytes);
}

// Returns the cached loop device of an image, creating it if needed. All sandboxes of an image
// mount the same device, so that they share one superblock and its page cache.
std::shared_ptr<Gvisor::OpenImage> Gvisor::open_image(const fs::path& image) {
  // An evicted image's loop device lives on for as long as a sandbox has it mounted.
  constexpr size_t kMaxOpen = 32;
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
    if (images_.size() == kMaxOpen)
      images_.erase(std::ranges::min_element(
          images_, {}, [](const auto& entry) { return entry.second->last_used; }));
    images_.emplace(key, std::move(open));
  }
  images_.at(key)->last_used = now();
  return images_.at(key);
}

void Gvisor::with_disk_mounted(const fs::path& image, const fs::path& disk,
                               const std::function<void(const fs::path&)>& work) {
  const std::shared_ptr<OpenImage> lower = open_image(image);
  const LoopDevice upper{disk, Access::read_write};
  in_private_mounts([&] {
    mount_new("tmpfs", "/run", MS_NOSUID | MS_NODEV);
    mount_layers(lower->device.path(), upper.path(), "/run");
    work("/run/root");
  });
}

void Gvisor::drop_removed_images() {
  const std::scoped_lock lock{images_mutex_};
  std::erase_if(images_, [](const auto& entry) {
    return fs::hard_link_count(path_of(entry.second->file)) == 0;
  });
}

pid_t Gvisor::launch(const LaunchPlan& plan) {
  const std::shared_ptr<OpenImage> image = open_image(plan.image);
  const LoopDevice disk{plan.disk, Access::read_write};
  std::vector<LoopDevice> volumes;
  volumes.reserve(plan.drives.size());
  for (const Drive& drive : plan.drives) volumes.emplace_back(drive.file, drive.access());
  const Fd memory_statistics = plan.cgroup.open_memory_statistics();
  pid_t pid = 0;
  in_private_mounts([&] {
    // Open the sources before the tmpfs is mounted, because it hides any that are under /run.
    Bindings contents;
    for (const auto& [name, file] : plan.engine_files)
      contents.emplace_back(path_in_engine(name), Binding{file, Access::read_only});
    contents.emplace_back("/run/keeper", Binding{files_.agent, Access::read_only});
    if (plan.snapshot)
      contents.emplace_back("/run/snapshot", Binding{plan.snapshot->folder, Access::read_only});
    mount_new("tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755");
    for (const auto& [target, binding] : contents) binding.attach(target);
    Binding{path_of(plan.link.guest_side()), Access::read_only}.attach("/run/network");
    mount_layers(image->device.path(), disk.path(), "/run");
    if (plan.runs_containers) make_folder(gvisor::docker_data_folder(), 0710);
    for (size_t i = 0; i < volumes.size(); ++i)
      mount_volume(volumes[i].path(), "/run/" + Drive::name(i), plan.drives[i].read_only);

    gvisor::Bundle bundle = gvisor::make_bundle(plan);
    const bool is_legacy = gvisor::legacy::is_legacy_engine(plan.engine_files);
    if (is_legacy) {
      gvisor::legacy::prepare_restore(bundle);
    } else {
      gvisor::legacy::migrate_disk();
    }
    write_file("/run/config.json", to_text(bundle.spec));
    gvisor::mount_fake_cgroups(plan.size);

    const ScopedNetns network{plan.link.host_side()};
    pid = spawn_engine(plan, shim_command(plan, bundle.flags, !is_legacy), {},
                       {lock_runsc().get(), memory_statistics.get()});
  });
  return pid;
}

Task<> Gvisor::pause(pid_t engine) { return change_state(engine, "pause", "in state paused"); }
Task<> Gvisor::resume(pid_t engine) { return change_state(engine, "resume", "in state running"); }

// An error is left for `save` to report, because a pause does not depend on this.
Task<> Gvisor::write_back(pid_t engine) {
  return offload([engine] { ::syncfs(open_disk(engine).get()); });
}

Task<> Gvisor::save(pid_t engine, SnapshotKind /*kind*/, fs::path folder) {
  co_await offload([&] {
    const Fd disk = open_disk(engine);
    // Sync the disk while runsc saves, so that the final sync has only runsc's own writes left to
    // do.
    [[maybe_unused]] const auto early_sync =
        std::async(std::launch::async, [&] { ::syncfs(disk.get()); });
    try {
      // Without --leave-running, a failed checkpoint would kill the sandbox.
      run_runsc(
          engine,
          {"checkpoint", "--leave-running", "--compression=none", "--image-path=/proc/self/fd/4"},
          open_file(folder, O_RDONLY | O_DIRECTORY).get());
    } catch (const Error& error) {
      throw explain_checkpoint(error.what());
    }
    // The guest is paused, so a sync is enough to make the disk consistent. Freezing the file
    // system would work too, but a crash of the server could leave it frozen.
    check(::syncfs(disk.get()), "sync the sandbox's disk");
    for (size_t index = 0;; ++index) {
      const std::string path = cat("/proc/", engine, "/root/run/", Drive::name(index));
      const Fd volume{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
      if (!volume) break;
      check(::syncfs(volume.get()), "sync a volume");
    }
  });
}

// The engine was launched with `runsc restore`, so there is nothing to do. The guest starts running
// while its memory is still loading, and runsc reads that through an open descriptor, so the
// snapshot may be removed meanwhile.
Task<> Gvisor::restore(pid_t /*engine*/, fs::path /*folder*/) { co_return; }

Task<> Gvisor::until_loaded(pid_t engine) {
  // The wait for runsc cannot be cancelled, so it has a shorter timeout.
  constexpr Duration kLoadTimeout = 2min;
  if (EngineCommandLine{engine}.was_restored)
    co_await offload([&] { run_runsc(engine, {"wait", "--restore"}, -1, kLoadTimeout); });
}

}  // namespace space::runtime
