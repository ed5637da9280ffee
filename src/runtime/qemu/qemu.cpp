#include "runtime/qemu/qemu.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <x86intrin.h>

#include <thread>

#include "base/mount.hpp"
#include "base/socket.hpp"
#include "base/sparse.hpp"
#include "base/subprocess.hpp"
#include "runtime/host/mounts.hpp"
#include "runtime/qemu/monitor.hpp"

namespace space::runtime {

namespace {

// Returns the frequency of the CPU's time stamp counter (TSC). An emulated guest reads the host's
// TSC, and hangs at boot if it is descheduled while calibrating it. So the host measures the
// frequency and passes it on the guest kernel's command line.
int64_t measure_tsc_khz() {
  const auto read_both = [] {
    // Retry if the thread was interrupted between reading the counter and reading the clock.
    constexpr uint64_t kMaxGapTicks = 100'000;
    for (int attempt = 0;; ++attempt) {
      const uint64_t ticks = __rdtsc();
      const auto time = std::chrono::steady_clock::now();
      if (__rdtsc() - ticks < kMaxGapTicks || attempt == 1000) return std::pair{ticks, time};
    }
  };
  const auto [first_ticks, first_time] = read_both();
  std::this_thread::sleep_for(100ms);
  const auto [last_ticks, last_time] = read_both();
  return static_cast<int64_t>(last_ticks - first_ticks) * 1'000'000 /
         ((last_time - first_time) / 1ns);
}

// Returns the -drive options that limit one rate. QEMU expresses a burst as a higher rate and the
// number of seconds for which it may last.
std::string drive_limit(std::string_view unit, int64_t per_second) {
  if (per_second == 0) return {};
  const std::string option = cat(",throttling.", unit, "-total");
  return cat(option, '=', per_second, option, "-max=", per_second * (Throttle::kDiskBurst / 2s),
             option, "-max-length=2");
}

std::string emulation_options() {
  static const int64_t tsc_khz = measure_tsc_khz();
  return cat(" tsc=reliable tsc_early_khz=", tsc_khz);
}

constexpr Duration kMonitorTimeout = 5min;  // Long, because a pause waits for pending disk writes.
constexpr const char* kDevicesFile = "state";
constexpr const char* kQueueSizeProperty = "x-override-queue-size";

// Returns whether the guest boots on qboot, rather than on the machine's default firmware. That is
// often SeaBIOS, which puts the ACPI tables at the end of the memory, where QEMU may then load the
// initramfs over them. But a snapshot that was taken on SeaBIOS needs a ROM of the same size.
bool uses_qboot(const LaunchPlan& plan) {
  // The ROM's entry in the state's list of memory blocks: its name, and 128 KiB in 64 bits.
  using std::string_view_literals::operator""sv;
  constexpr std::string_view kSeaBiosEntry = "\7pc.bios\0\0\0\0\0\2\0\0"sv;
  if (!plan.snapshot) return true;
  const std::string state = read_file(plan.snapshot->folder / kDevicesFile);
  return state.find(kSeaBiosEntry) == std::string::npos;
}

Task<> run_command(pid_t engine, const char* command) {
  Monitor monitor = co_await Monitor::open(engine);
  co_await monitor.run(command);
}

Task<> save_devices(pid_t engine, fs::path file) {
  Monitor monitor = co_await Monitor::open(engine);
  // After a save, QEMU is in the state "postmigrate" and refuses another save until the VM has run.
  // So resume the VM and pause it again at once.
  const json::value status = co_await monitor.run("query-status");
  if (to_text(status).find("postmigrate") != std::string::npos) {
    co_await monitor.run("cont");
    co_await monitor.run("stop");
  }
  const std::string state = co_await monitor.save_devices();
  co_await offload([&] { write_at(open_file(file, O_WRONLY | O_CREAT | O_EXCL), 0, state); });
}

// Creates the file that backs the guest's memory, on the jail's tmpfs. It has holes for the pages
// that the guest has never touched or has freed. So saving and restoring memory are sparse copies,
// whose cost depends on the memory in use.
void create_memory(const LaunchPlan& plan) {
  const Fd memory = open_file("/memory", O_WRONLY | O_CREAT | O_EXCL);
  check(::ftruncate(memory.get(), plan.size.memory_mib * kMiB), "size the guest's memory");
  check(::fchown(memory.get(), plan.link.owner(), -1), "hand over the guest's memory");
}

fs::path memory_of(pid_t engine) { return cat("/proc/", engine, "/root/memory"); }

}  // namespace

Traits Qemu::traits() const {
  if (accelerator_ == Accelerator::kvm) return {Engine::qemu, "QEMU on KVM", Isolation::kvm};
  return {.engine = Engine::qemu,
          .title = "emulated QEMU",
          .isolation = Isolation::none,
          .boots_in_real_time = true};
}

std::string Qemu::inspect() const {
  if (accelerator_ == Accelerator::kvm) require_kvm();
  files_.require_kernel();
  // The first line is like "QEMU emulator version 7.2.19 (Debian ...)".
  const std::string output = run_tool({program(), "--version"});
  const auto words = split(std::string_view{output}.substr(0, output.find('\n')), ' ');
  return std::string{words.size() > 3 ? words[3] : "of unknown version"};
}

HostLimits Qemu::host_limits(const Size& size, int64_t /*process_limit*/) const {
  // The extra memory is for page tables, QEMU's heap and its cache of translated code. The extra
  // tasks are for its pool of disk threads.
  return {(size.memory_mib + size.memory_mib / 256 + 256) * kMiB, size.vcpu + 128};
}

std::vector<std::string> Qemu::arguments(const LaunchPlan& plan) const {
  const Size& size = plan.size;
  const Throttle& throttle = plan.throttle;
  const bool kvm = accelerator_ == Accelerator::kvm;
  const std::string limits = drive_limit("iops", throttle.disk_iops) +
                             drive_limit("bps", throttle.disk_mib_per_second * kMiB);
  // clang-format off
  std::vector<std::string> arguments{
      "-machine", "microvm,acpi=on,rtc=on,memory-backend=ram",
      "-object", cat("memory-backend-file,id=ram,mem-path=/memory,share=on,size=", size.memory_mib, 'M'),
      "-chardev", "socket,id=monitor,fd=3,server=on,wait=off",
      "-qmp", "chardev:monitor",
      // Emulate all CPUs on one thread. With a thread for each, QEMU 7.2 may keep running stale
      // code that another CPU has rewritten.
      "-accel", kvm ? "kvm" : "tcg,tb-size=64,thread=single",
      // Hide nested virtualisation (VMX and SVM), which would expose more of KVM to attack.
      "-cpu", kvm ? "host,-vmx,-svm" : "max,-svm,-la57",
      "-smp", cat(size.vcpu),
      "-m", cat(size.memory_mib),
      "-nodefaults", "-no-user-config", "-no-reboot",
      "-display", "none",
      "-serial", "stdio",
      "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
      "-kernel", "/vmlinux",
      "-initrd", "/initramfs",
      "-append", cat(kKernelOptions, " reboot=t", kvm ? "" : emulation_options()),
      "-global", "virtio-mmio.force-legacy=false",
      "-drive", "id=image,file=/image,format=raw,if=none,readonly=on,file.locking=off" + limits,
      "-device", "virtio-blk-device,drive=image",
      "-drive", "id=disk,file=/disk,format=raw,if=none,discard=unmap,werror=report" + limits,
      "-device", "virtio-blk-device,drive=disk",
      "-netdev", cat("tap,id=link,script=no,downscript=no,ifname=", SandboxNetns::kTapName),
      "-device", cat("virtio-net-device,netdev=link,mac=", SandboxNetns::kGuestMac),
      "-device", "virtio-rng-device",
      "-device", "virtio-balloon-device,free-page-reporting=on",
  };
  // clang-format on
  for (size_t index = 0; const Drive& volume : plan.drives) {
    const std::string name = Drive::name(index++);
    const char* access =
        volume.read_only ? "readonly=on,file.locking=off" : "discard=unmap,werror=report";
    arguments.insert(
        arguments.end(),
        {"-drive", cat("id=", name, ",file=/", name, ",format=raw,if=none,", access, limits),
         "-device", "virtio-blk-device,drive=" + name});
  }
  return arguments;
}

void Qemu::enter_jail(const LaunchPlan& plan, const fs::path& program) const {
  const fs::path jail = "/run";
  Bindings contents = vm_bindings(plan, jail);
  // QEMU needs its libraries and firmware: those in the system's folders, and those under its own
  // prefix if it is installed outside /usr.
  std::vector<fs::path> folders{"/usr", "/lib", "/lib64"};
  const fs::path prefix = program.parent_path().parent_path();
  if (!program.native().starts_with("/usr/"))
    folders.insert(folders.end(), {prefix / "bin", prefix / "lib", prefix / "share"});
  for (const fs::path& folder : folders) {
    if (fs::exists(folder))
      contents.emplace_back(jail / folder.relative_path(), Binding{folder, Access::read_only});
  }

  mount_new("tmpfs", jail, MS_NOSUID, cat("mode=755,size=", plan.size.memory_mib + 1, 'm'));
  for (const auto& [target, binding] : contents) binding.attach(target);
  std::vector<fs::path> devices{"/dev/null", "/dev/urandom", "/dev/net/tun"};
  if (accelerator_ == Accelerator::kvm) devices.emplace_back("/dev/kvm");
  for (const fs::path& device : devices)
    copy_device(device, jail / device.relative_path(), plan.link.owner());
  pivot_into(jail);
}

bool Qemu::has_queue_size_property(const fs::path& program) {
  const std::scoped_lock lock{probe_mutex_};
  // Ask again after QEMU has been upgraded.
  if (const auto modified = fs::last_write_time(program); modified != probed_program_time_) {
    const std::string properties = run_tool({program, "-device", "virtio-mmio,help"});
    has_queue_size_property_ = properties.find(kQueueSizeProperty) != std::string::npos;
    probed_program_time_ = modified;
  }
  return has_queue_size_property_;
}

pid_t Qemu::launch(const LaunchPlan& plan) {
  const uid_t owner = plan.link.owner();
  std::vector<std::string> argv = arguments(plan);
  argv.insert(argv.begin(), program());
  if (uses_qboot(plan)) argv.insert(argv.end(), {"-bios", "qboot.rom"});
  // QEMU 11.1 shortened the devices' queues, and would refuse the snapshots of earlier versions.
  // This is the setting with which its own versioned machine types keep the old length.
  if (has_queue_size_property(argv[0]))
    argv.insert(argv.end(), {"-global", cat("virtio-mmio.", kQueueSizeProperty, "=1024")});
  if (plan.snapshot) argv.insert(argv.end(), {"-incoming", "defer"});
  pid_t pid = 0;
  in_private_mounts([&] {
    const ScopedNetns network{plan.link.host_side()};
    enter_jail(plan, argv[0]);
    create_memory(plan);
    // Create the monitor's socket here and pass it to QEMU as descriptor 3. A caller can then
    // connect at once, without polling until QEMU is ready.
    const Listener monitor{Address::of_path(cat('/', Monitor::kSocket))};
    // CLONE_NEWPID applies only to children created afterwards, so QEMU becomes PID 1 of a
    // namespace in which it sees no other process.
    check(::unshare(CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS), "create namespaces");
    pid = spawn_engine(plan, argv, owner, {monitor.fd()});
  });
  return pid;
}

Task<> Qemu::pause(pid_t engine) {
  return with_deadline(kMonitorTimeout, "pausing QEMU", run_command(engine, "stop"));
}

Task<> Qemu::resume(pid_t engine) {
  return with_deadline(kMonitorTimeout, "resuming QEMU", run_command(engine, "cont"));
}

Task<> Qemu::save(pid_t engine, SnapshotKind /*kind*/, fs::path folder) {
  co_await with_deadline(kMonitorTimeout, "saving QEMU",
                         save_devices(engine, folder / kDevicesFile));
  co_await offload([&] { clone_file(memory_of(engine), folder / SnapshotFiles::kMemory); });
}

Task<> Qemu::restore(pid_t engine, fs::path folder) {
  std::string state;
  const auto read_snapshot = [&] {
    state = read_file(folder / kDevicesFile);
    copy_extents(open_file(folder / SnapshotFiles::kMemory, O_RDONLY),
                 open_file(memory_of(engine), O_WRONLY));
  };
  // Copy the memory while QEMU starts, which takes about as long. This is safe because QEMU does
  // not touch the memory until its device state is loaded.
  std::optional<Monitor> monitor;
  co_await both(offload(read_snapshot), store_result(Monitor::open(engine), monitor));
  co_await monitor.value().load_devices(std::move(state));
  co_await monitor.value().run("cont");
}

}  // namespace space::runtime
