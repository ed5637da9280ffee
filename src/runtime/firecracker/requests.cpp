#include "runtime/firecracker/requests.hpp"

#include "runtime/boot_files.hpp"

namespace space::runtime::firecracker {
namespace {

// Releases before 1.16 corrupt diff snapshots or the guest's clock. Any later 1.x is accepted,
// because the API stays compatible within a major version.
constexpr int kMinMinorVersion = 16;

// Returns a token bucket that refills at `per_second` and holds `depth` worth of tokens.
// Firecracker treats a size of 0 as no limit.
json::object bucket(int64_t per_second, Duration depth) {
  return {{"size", per_second * (depth / 1s)}, {"refill_time", depth / 1ms}};
}

json::object drive(const std::string& name, Access access, const Throttle& throttle) {
  return {{"drive_id", name},
          {"path_on_host", name},
          {"is_root_device", false},
          {"is_read_only", access == Access::read_only},
          // The default cache type, "Unsafe", would ignore the guest's requests to flush to disk.
          {"cache_type", "Writeback"},
          {"rate_limiter",
           json::object{
               {"bandwidth", bucket(throttle.disk_mib_per_second * kMiB, Throttle::kDiskBurst)},
               {"ops", bucket(throttle.disk_iops, Throttle::kDiskBurst)}}}};
}

// Returns a CPUID modifier that clears one feature bit in the ECX register of `leaf`. In the
// bitmap, "x" leaves a bit unchanged.
json::object without_cpu_feature(const char* leaf, size_t bit) {
  std::string bitmap(32, 'x');
  bitmap.at(31 - bit) = '0';
  json::array modifiers;
  modifiers.push_back(json::object{{"register", "ecx"}, {"bitmap", "0b" + bitmap}});
  return {{"leaf", leaf}, {"subleaf", "0x0"}, {"flags", 0}, {"modifiers", std::move(modifiers)}};
}

// Hides Intel's VMX and AMD's SVM from the guest, because nested virtualisation exposes much more
// of the host's KVM to attack. One template works for both vendors: Firecracker rejects a CPUID
// leaf that the CPU lacks, but both have these two leaves, and each leaves the other's bit
// reserved.
json::object cpu_template() {
  json::object cpu;
  cpu["cpuid_modifiers"] =
      json::array{without_cpu_feature("0x1", 5), without_cpu_feature("0x80000001", 2)};
  return cpu;
}

http::Request request(const char* method, const char* target, const json::object& body) {
  return {method, target, {{"content-type", "application/json"}}, to_text(body)};
}

}  // namespace

fs::path Jail::root() const { return base / firecracker().filename() / id.uuid() / "root"; }

std::vector<std::string> command_line(const Jail& jail, Start start) {
  // --cgroup is not needed, because the jailer is started inside the sandbox's cgroup. --new-pid-ns
  // is not used, because it forks, which would change the pid that the node watches. The jailer is
  // started inside a new PID namespace instead.
  // clang-format off
  std::vector<std::string> argv{
      jail.jailer(),
      "--id", jail.id.uuid(),  // The UUID form, because the jailer rejects underscores.
      "--exec-file", jail.firecracker(),
      "--uid", cat(jail.owner),
      "--gid", cat(jail.owner),
      "--chroot-base-dir", jail.base,
      "--netns", jail.network(),
      "--",
      "--api-sock", kApiSocket,
      "--level", "Error"};
  // clang-format on
  if (start == Start::boot) argv.insert(argv.end(), {"--config-file", kConfigFile});
  return argv;
}

json::value configuration(const Size& size, const Throttle& throttle,
                          const std::vector<Drive>& volumes) {
  json::array drives{drive("image", Access::read_only, throttle),
                     drive("disk", Access::read_write, throttle)};
  for (size_t index = 0; const Drive& volume : volumes)
    drives.push_back(drive(Drive::name(index++), volume.access(), throttle));
  json::object network_limit;
  network_limit["bandwidth"] = bucket(throttle.network_mib_per_second * kMiB, 1s);
  json::array interfaces;
  interfaces.push_back(json::object{{"iface_id", "eth0"},
                                    {"host_dev_name", SandboxNetns::kTapName},
                                    {"guest_mac", SandboxNetns::kGuestMac},
                                    {"rx_rate_limiter", network_limit},
                                    {"tx_rate_limiter", network_limit}});
  return json::object{
      {"boot-source", json::object{{"kernel_image_path", "vmlinux"},
                                   {"initrd_path", "initramfs"},
                                   {"boot_args", cat(kKernelOptions, " reboot=k")}}},
      {"machine-config", json::object{{"vcpu_count", size.vcpu},
                                      {"mem_size_mib", size.memory_mib},
                                      {"track_dirty_pages", true}}},
      {"cpu-config", cpu_template()},
      {"drives", std::move(drives)},
      {"network-interfaces", std::move(interfaces)},
      {"entropy", json::object{}},
      // The balloon device is never inflated. It is here for free page reporting, through which the
      // guest returns freed memory to the host.
      {"balloon",
       json::object{{"amount_mib", 0}, {"deflate_on_oom", true}, {"free_page_reporting", true}}}};
}

http::Request pause_request() { return request("PATCH", "/vm", {{"state", "Paused"}}); }
http::Request resume_request() { return request("PATCH", "/vm", {{"state", "Resumed"}}); }

http::Request save_request(SnapshotKind kind) {
  return request("PUT", "/snapshot/create",
                 {{"snapshot_type", kind == SnapshotKind::full ? "Full" : "Diff"},
                  {"snapshot_path", kSavedState},
                  {"mem_file_path", kSavedMemory}});
}

// The File backend maps the memory file copy-on-write, so any number of machines can share it.
http::Request load_request() {
  return request(
      "PUT", "/snapshot/load",
      {{"snapshot_path", kLoadedState},
       {"mem_backend", json::object{{"backend_type", "File"}, {"backend_path", kLoadedMemory}}},
       {"track_dirty_pages", true},
       {"resume_vm", true}});
}

std::string supported_version(const fs::path& program, std::string_view output) {
  // The first line is like "Firecracker v1.16.1" or "Jailer v1.16.1".
  const std::string_view line = trim(output.substr(0, output.find('\n')));
  const size_t mark = line.find(" v");
  const std::string_view version = mark == std::string_view::npos ? "" : line.substr(mark + 2);
  const auto numbers = split(version, '.');
  if (numbers.size() < 3 || numbers[0] != "1" || parse_number<int>(numbers[1]) < kMinMinorVersion) {
    throw Error(Code::failed_precondition, program, " says it is ", quote(line),
                ", and SPACE needs 1.", kMinMinorVersion,
                " or a later 1.x: name such a release in SPACE_FIRECRACKER");
  }
  return std::string{version};
}

}  // namespace space::runtime::firecracker
