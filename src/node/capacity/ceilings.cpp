#include "node/capacity/ceilings.hpp"

#include <thread>

namespace space::node {
namespace {

int64_t kernel_setting(const char* name) {
  return number_after(read_file(cat("/proc/sys/kernel/", name)), "").value_or(0);
}

}  // namespace

// Processors are shared and disks are sparse, so even a small host offers plenty of both. A task
// that asks for 16 CPUs then runs slowly on a laptop, which is better than not at all.
Size Ceilings::largest(const runtime::Traits& engine, int64_t node_mib,
                       const fs::path& data_dir) const {
  constexpr int64_t kMinVcpu = 32;
  constexpr int64_t kMinDiskMib = 128 * kKiB;
  constexpr int64_t kMaxDiskMib = 8 * kMiB;  // Half of what ext4 can address with 32 bits.
  const int64_t host_vcpu = std::max<int64_t>(std::thread::hardware_concurrency(), kMinVcpu);
  const int64_t host_disk_mib =
      std::max(static_cast<int64_t>(fs::space(data_dir).capacity / kMiB), kMinDiskMib);
  return {std::min(vcpu > 0 ? vcpu : host_vcpu, engine.max_vcpu),
          std::min(memory_mib > 0 ? memory_mib : node_mib, node_mib),
          std::min(disk_mib > 0 ? disk_mib : host_disk_mib, kMaxDiskMib)};
}

int64_t Ceilings::process_limit(const Size& size) const {
  // On gVisor each process takes up to four of the host's tasks, so this lets one sandbox have half
  // of them.
  static const int64_t host_share = std::max<int64_t>(
      std::min(kernel_setting("pid_max"), kernel_setting("threads-max")) / 8, 4096);
  constexpr int64_t kMostInLinux = 4 * kMiB;
  return std::min({size.memory_mib, processes > 0 ? processes : host_share, kMostInLinux});
}

}  // namespace space::node
