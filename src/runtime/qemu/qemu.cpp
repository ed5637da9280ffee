#include "runtime/qemu/qemu.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <x86intrin.h>

#include <thread>

#include "base/mount.hpp"
#include "base/subprocess.hpp"
#include "runtime/host/mounts.hpp"

namespace space::runtime {

namespace {

// An emulated guest reads the host's time stamp counter, and hangs at boot if it is descheduled
// while it measures that counter's speed. So we measure it, and tell the guest.
int64_t measure_tsc_khz() {
  const auto read_both = [] {
    // A pair counts only if nothing came between its two readings.
    constexpr uint64_t kWidestGap = 100'000;
    for (int attempt = 0;; ++attempt) {
      const uint64_t ticks = __rdtsc();
      const auto time = std::chrono::steady_clock::now();
      if (__rdtsc() - ticks < kWidestGap || attempt == 1000) return std::pair{ticks, time};
    }
  };
  const auto [first_ticks, first_time] = read_both();
  std::this_thread::sleep_for(100ms);
  const auto [last_ticks, last_time] = read_both();
  return static_cast<int64_t>(last_ticks - first_ticks) * 1'000'000 /
         ((last_time - first_time) / 1ns);
}

// QEMU spells a burst as a higher rate, and how long it may last.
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

}  // namespace

Traits Qemu::traits() const {
  if (accelerator_ == Accelerator::kvm) return {Engine::qemu, "QEMU on KVM", Isolation::kvm};
  return {Engine::qemu, "emulated QEMU", Isolation::none};
}

std::string Qemu::inspect() const {
  if (accelerator_ == Accelerator::kvm) require_kvm();
  files_.require_kernel();
  // "QEMU emulator version 7.2.19 (Debian ...)"
  const std::string output = run_tool({program(), "--version"});
  const auto words = split(std::string_view{output}.substr(0, output.find('\n')), ' ');
  return std::string{words.size() > 3 ? words[3] : "of unknown version"};
}

HostLimits Qemu::host_limits(const Size& size) const {
  // Beyond the guest's own: QEMU's heap and translation cache, and its pool of disk threads.
  return {(size.memory_mib + 256) * kMiB, size.vcpu + 128};
}

std::vector<std::string> Qemu::arguments(const Size& size, const Throttle& throttle) const {
  const bool kvm = accelerator_ == Accelerator::kvm;
  const std::string limits = drive_limit("iops", throttle.disk_iops) +
                             drive_limit("bps", throttle.disk_mib_per_second * kMiB);
  // clang-format off
  return {
      "-machine", "microvm,acpi=on,rtc=on",
      "-accel", kvm ? "kvm" : "tcg,tb-size=64",
      // The guest gets no virtualisation of its own: it would be more of KVM to attack.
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
      "-netdev", cat("tap,id=link,script=no,downscript=no,ifname=", Link::kTapName),
      "-device", cat("virtio-net-device,netdev=link,mac=", Link::kGuestMac),
      "-device", "virtio-rng-device",
      "-device", "virtio-balloon-device,free-page-reporting=on",
  };
  // clang-format on
}

void Qemu::enter_jail(const Plan& plan, const fs::path& program) const {
  const fs::path jail = "/run";
  Bindings contents = vm_bindings(plan, files_, jail);
  // QEMU's libraries and firmware: the system's, and those of a QEMU that is installed elsewhere.
  std::vector<fs::path> folders{"/usr", "/lib", "/lib64"};
  const fs::path prefix = program.parent_path().parent_path();
  if (!program.native().starts_with("/usr/"))
    folders.insert(folders.end(), {prefix / "bin", prefix / "lib", prefix / "share"});
  for (const fs::path& folder : folders) {
    if (fs::exists(folder))
      contents.emplace_back(jail / folder.relative_path(), Binding{folder, Access::read_only});
  }

  mount_new("tmpfs", jail, MS_NOSUID, "mode=755");
  for (const auto& [target, binding] : contents) binding.attach(target);
  std::vector<fs::path> devices{"/dev/null", "/dev/urandom", "/dev/net/tun"};
  if (accelerator_ == Accelerator::kvm) devices.emplace_back("/dev/kvm");
  for (const fs::path& device : devices)
    copy_device(device, jail / device.relative_path(), plan.link.owner());
  pivot_into(jail);
}

pid_t Qemu::launch(const Plan& plan) {
  const uid_t owner = plan.link.owner();
  check(::chown(plan.disk.c_str(), owner, owner), "hand over ", plan.disk);
  std::vector<std::string> argv = arguments(plan.size, plan.throttle);
  argv.insert(argv.begin(), program());
  pid_t pid = 0;
  in_private_mounts([&] {
    const NetworkVisit network{plan.link.host_side()};
    enter_jail(plan, argv[0]);
    check(::unshare(CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS), "create namespaces");
    pid = spawn_engine(plan, argv, owner);
  });
  return pid;
}

}  // namespace space::runtime
