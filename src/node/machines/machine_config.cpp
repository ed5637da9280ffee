#include "node/machines/machine_config.hpp"

namespace space::node {
namespace {

// Returns true for a CPU flag that names instructions which programs may use. The other flags in
// /proc/cpuinfo vary with the host's kernel, and no program depends on them.
bool is_instruction_set(std::string_view flag) {
  constexpr std::array kFamilies{"adx",    "aes",    "amx",      "avx",     "bmi",
                                 "f16c",   "fma",    "fsgsbase", "gfni",    "movbe",
                                 "pclmul", "popcnt", "rdrand",   "rdseed",  "sha",
                                 "sse",    "ssse",   "vaes",     "vpclmul", "xsave"};
  return std::ranges::any_of(kFamilies,
                             [flag](const char* family) { return flag.starts_with(family); });
}

struct Cpu {
  std::vector<std::string> features;
  std::string model;
};

Cpu read_cpu() {
  const std::string listing = read_file("/proc/cpuinfo");
  Cpu cpu;
  for (const std::string_view line : split(listing, '\n')) {
    const std::string_view value = trim(line.substr(line.find(':') + 1));
    if (line.starts_with("vendor_id")) cpu.features.emplace_back(value);
    if (line.starts_with("cpu family")) cpu.model = cat("family ", value);
    if (line.starts_with("model\t")) cpu.model += cat(" model ", value);
    if (!line.starts_with("flags")) continue;
    for (const std::string_view flag : split(value, ' ')) {
      if (is_instruction_set(flag)) cpu.features.emplace_back(flag);
    }
    break;
  }
  return cpu;
}

}  // namespace

HostProfile this_host(const runtime::Runtime& runtime) {
  static const Cpu cpu = read_cpu();
  const runtime::Traits traits = runtime.traits();
  HostProfile host{traits.engine, traits.title, cpu.features};
  if (host.engine == Engine::firecracker)
    host.cpu.push_back(cpu.model);  // Firecracker restores a snapshot only on the same CPU model.
  return host;
}

void require_compatible(const MachineConfig& origin, const runtime::Runtime& runtime) {
  const auto refusal = [](const auto&... problem) {
    return Error(Code::failed_precondition, "the snapshot was taken on ", problem...)
        .with("reason", "snapshot_incompatible");
  };
  const HostProfile host = this_host(runtime);
  if (host.can_restore(origin.host())) return;
  if (origin.title != host.title) {
    throw refusal(origin.title, ", and this server runs ", host.title, ": start it with --runtime ",
                  name_of(origin.engine));
  }
  throw refusal(
      "a CPU with ", join(host.missing_cpu_features(origin.host()), ", "),
      ", which this host lacks: to go on with its files alone, stop and start the sandbox");
}

}  // namespace space::node
