#include "cli/doctor/host_checks.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>

#include <algorithm>
#include <thread>

#include <openssl/x509.h>

#include "base/subprocess.hpp"
#include "runtime/host/cgroup.hpp"
#include "runtime/host/egress_listeners.hpp"

namespace space::cli {
namespace {

using runtime::NetDevice;
using runtime::SandboxNetns;

constexpr int64_t kMinFreeGib = 10;

// Something that the host must have. `probe` throws if it does not.
struct Need {
  std::string name;
  Verdict without;
  std::string_view purpose;
  std::function<void()> probe;
  std::string fix;
};

template <class... Parts>
void require(bool is_so, const Parts&... problem) {
  if (!is_so) throw Error(Code::failed_precondition, problem...);
}

void probe_kernel_version(const std::string& release) {
  const auto parts = split(release, '.');
  const auto number = [&](size_t at) {
    const std::string_view part = at < parts.size() ? parts[at] : "";
    return parse_number<int>(part.substr(0, part.find_first_not_of("0123456789"))).value_or(0);
  };
  require(std::pair{number(0), number(1)} >= std::pair{5, 12}, "this one is ", release);
}

void probe_cgroups() {
  const bool is_v2 = runtime::cgroup_version() == 2;
  const fs::path root = "/sys/fs/cgroup";
  const std::string offered = read_file_or_empty(root / "cgroup.controllers");
  for (const std::string_view name :
       split(is_v2 ? "cpu memory pids" : "cpu cpuacct devices freezer memory pids", ' ')) {
    require(is_v2 ? std::ranges::count(split(trim(offered), ' '), name) > 0
                  : fs::exists(root / name / "tasks"),
            "the controller ", name,
            " is missing: take cgroup_disable off the kernel's command line");
  }
  require(::access((is_v2 ? root : root / "memory").c_str(), W_OK) == 0,
          "they are read-only: run a container privileged, in the host's cgroup namespace");
}

// Asking for a file system's context makes the kernel load its module.
void probe_file_system(const char* type) {
  const Fd context{static_cast<int>(::syscall(SYS_fsopen, type, 1))};
  require(context || errno != ENODEV, "this kernel lacks it");
  check(context.get(), "open the file system");
}

void probe_free_space(fs::path folder) {
  while (!fs::exists(folder)) folder = folder.parent_path();
  const auto gib = static_cast<int64_t>(fs::space(folder).available >> 30);
  require(gib >= kMinFreeGib, folder, " has ", gib,
          " GiB: free some, or choose another --data-dir");
}

std::vector<Need> kernel_needs(const Distribution& host) {
  using enum Verdict;
  const auto module = [&](const char* name, Verdict without, const char* purpose,
                          std::function<void()> probe) {
    return Need{cat("module ", name), without, purpose, std::move(probe),
                host.provide_module(name)};
  };
  const auto file_system = [&](const char* type, const char* purpose) {
    return module(type, warn, purpose, [type] { probe_file_system(type); });
  };
  // Any link will do for the rules, and a host may have only one kind.
  const auto any_link = [] {
    try {
      return SandboxNetns::create(NetDevice::veth);
    } catch (const Error&) {
      return SandboxNetns::create(NetDevice::tap);
    }
  };
  return {{"Linux 5.12 or later", fail, "every sandbox",
           [&host] { probe_kernel_version(host.kernel()); }},
          {"cgroups", fail, "every sandbox", probe_cgroups},
          module("loop", warn, "gVisor and quick forks",
                 [] { open_file("/dev/loop-control", O_RDWR); }),
          file_system("erofs", "gVisor"),
          file_system("overlay", "gVisor"),
          file_system("ext4", "gVisor"),
          file_system("xfs", "quick forks"),
          module("veth", warn, "gVisor", [] { SandboxNetns::create(NetDevice::veth); }),
          module("tun", warn, "Firecracker and QEMU", [] { SandboxNetns::create(NetDevice::tap); }),
          module("nft_tproxy", fail, "a network policy",
                 [any_link] { runtime::divert_tcp_to_gateway(any_link()); }),
          module("nft_reject_ipv4", fail, "a network policy",
                 [any_link] { runtime::refuse_pings(any_link()); })};
}

std::vector<Need> program_needs(const Distribution& host) {
  using enum Verdict;
  const auto program = [&](const char* name, Verdict without, const char* purpose,
                           const Package& package) {
    return Need{cat("program ", name), without, purpose,
                [name] { require(find_program(name).has_value(), "it is not installed"); },
                host.install(package)};
  };
  const auto library = [&](const char* name, const char* purpose, const Package& package) {
    return Need{cat("library ", name), warn, purpose,
                [name] { require(::dlopen(name, RTLD_LAZY) != nullptr, "it is not installed"); },
                host.install(package)};
  };
  return {program("mke2fs", fail, "every sandbox", {"e2fsprogs"}),
          program("e2fsck", warn, "starting a stopped sandbox", {"e2fsprogs"}),
          program("mkfs.xfs", warn, "quick forks", {"xfsprogs"}),
          program("git", warn, "patches and the console's diff", {"git"}),
          program("certutil", warn, "Chromium in an intercepted sandbox",
                  {"libnss3-tools", "nss-tools", "nss", "mozilla-nss-tools"}),
          program("mmdebstrap", warn, "building system templates", {"mmdebstrap"}),
          program("mkfs.erofs", warn, "building system templates", {"erofs-utils"}),
          program("qemu-system-x86_64", warn, "QEMU, unless SPACE_QEMU names it",
                  {"qemu-system-x86", "qemu-system-x86-core", "qemu-system-x86", "qemu-x86"}),
          library("libcurl.so.4", "S3 and registries", {"libcurl4", "libcurl", "curl"}),
          library("libpq.so.5", "PostgreSQL", {"libpq5", "libpq", "postgresql-libs"})};
}

std::vector<Need> file_needs(const Distribution& host, const fs::path& system_dir,
                             const fs::path& data_dir) {
  using enum Verdict;
  const auto exists = [](fs::path file) {
    return [file = std::move(file)] { require(fs::exists(file), file, " is missing"); };
  };
  const char* reinstall = "install SPACE's package again, or run sudo scripts/setup in its source";
  return {{"seed image", fail, "every sandbox", exists(system_dir / "images/seed.json"), reinstall},
          {"guest kernel", warn, "Firecracker and QEMU", exists(system_dir / "kernel/vmlinux"),
           reinstall},
          {"Debian's keys", warn, "building system templates",
           exists("/usr/share/keyrings/debian-archive-keyring.gpg"),
           host.install({"debian-archive-keyring", "debian-keyring"})},
          {"root certificates", warn, "registries and intercepted TLS",
           exists(X509_get_default_cert_file()), host.install({"ca-certificates"})},
          {cat(kMinFreeGib, " GiB free"), warn, "more than a few sandboxes",
           [data_dir] { probe_free_space(fs::absolute(data_dir)); }}};
}

std::string cpu_field(std::string_view name) {
  const std::string text = read_file("/proc/cpuinfo");
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(name)) return std::string{trim(line.substr(line.find(':') + 1))};
  }
  return "";
}

}  // namespace

json::object describe_host(const Distribution& distribution) {
  const std::string flags = cpu_field("flags");
  const auto has = [&](std::string_view flag) {
    return std::ranges::count(split(flags, ' '), flag) > 0;
  };
  return {{"distribution", distribution.name()},
          {"kernel", distribution.kernel()},
          {"cpu", cat(std::thread::hardware_concurrency(), " x ", cpu_field("model name"))},
          {"memory_mib", number_after(read_file("/proc/meminfo"), "MemTotal:").value_or(0) / 1024},
          {"is_virtual", has("hypervisor")},
          {"can_virtualise", has("vmx") || has("svm")},
          {"cgroup_v2", fs::exists("/sys/fs/cgroup/cgroup.controllers")}};
}

void check_host(const Distribution& distribution, const fs::path& system_dir,
                const fs::path& data_dir, const ReportFinding& report) {
  for (const std::vector<Need>& needs : {kernel_needs(distribution), program_needs(distribution),
                                         file_needs(distribution, system_dir, data_dir)}) {
    for (const Need& need : needs) {
      try {
        need.probe();
        report({need.name});
      } catch (const Error& error) {
        report({need.name, need.without, cat(error.what(), ". It is needed for ", need.purpose),
                need.fix});
      }
    }
  }
}

}  // namespace space::cli
