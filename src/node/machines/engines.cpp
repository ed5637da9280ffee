#include "node/machines/engines.hpp"

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "base/log.hpp"
#include "runtime/firecracker/firecracker.hpp"
#include "runtime/gvisor/gvisor.hpp"
#include "runtime/qemu/qemu.hpp"

namespace space::node {

using runtime::Isolation;
using runtime::Qemu;
using runtime::Runtime;

namespace {

// The error of a failed boot quotes what the engine printed. Firecracker and QEMU report a KVM
// failure only in that text.
bool engine_mentions_kvm(const Error& error) {
  return to_lower(error.what()).find("kvm") != std::string::npos;
}

}  // namespace

Engines::Engines(MachineTable& table, MachineLauncher& launcher, const EngineSettings& settings,
                 std::string_view agent)
    : table_(table),
      launcher_(launcher),
      results_dir_(table_.settings().system_dir / "verdicts"),
      kvm_probe_timeout_(settings.kvm_probe_timeout),
      allows_emulation_(settings.allows_emulation),
      files_(runtime::BootFiles::prepare(table_.settings().data_dir / "cache",
                                         table_.settings().system_dir, agent)) {
  const fs::path& system = table_.settings().system_dir;
  runtimes_.push_back(std::make_unique<runtime::Firecracker>(settings.firecracker, system, files_));
  runtimes_.push_back(
      std::make_unique<Qemu>(Qemu::Accelerator::kvm, settings.qemu, system, files_));
  runtimes_.push_back(std::make_unique<runtime::Gvisor>(settings.runsc, system, files_));
  runtimes_.push_back(
      std::make_unique<Qemu>(Qemu::Accelerator::emulation, settings.qemu, system, files_));
}

Task<ProbeResult> Engines::probe(Runtime& runtime) {
  return run_probe(runtime, CachedResult::ignore);
}

std::optional<std::string> Engines::refusal(const runtime::Traits& traits) const {
  if (traits.isolation != Isolation::none || allows_emulation_) return std::nullopt;
  return "it is no security boundary, so it needs --allow-emulation";
}

Task<Runtime*> Engines::choose(std::optional<Engine> wanted) {
  std::vector<std::string> problems;
  for (const auto& runtime : runtimes_) {
    const runtime::Traits traits = runtime->traits();
    if (wanted && traits.engine != wanted) continue;
    if (const auto why = refusal(traits)) {
      problems.push_back(cat(traits.title, ": ", *why));
      continue;
    }
    const ProbeResult result = co_await run_probe(*runtime, CachedResult::use);
    if (!result.works) {
      problems.push_back(cat(traits.title, ": ", result.problem));
      problems_[traits.engine] = problems.back().substr(0, problems.back().find('\n'));
      continue;
    }
    for (const auto& [engine, problem] : problems_) log::info("not using ", problem);
    co_return runtime.get();
  }
  throw Error(Code::failed_precondition, "cannot use ", join(problems, "\nor "));
}

Runtime& Engines::runtime_for(Engine engine) const {
  return **std::ranges::find(runtimes_, engine,
                             [](const auto& runtime) { return runtime->traits().engine; });
}

Task<ProbeResult> Engines::run_probe(Runtime& runtime, CachedResult cached) {
  const runtime::Traits traits = runtime.traits();
  const Image image = co_await offload([this] { return seed_image(table_.settings().system_dir); });
  std::string version;
  try {
    version = co_await offload([&] { return runtime.inspect(); });
  } catch (const Error& error) {
    co_return ProbeResult{.problem = error.what()};
  }
  const std::string cache_key =
      cat(traits.title, version, runtime.program(),
          fs::last_write_time(runtime.program()).time_since_epoch().count(), files_.version,
          kvm_probe_timeout_.count(), read_file("/proc/sys/kernel/random/boot_id"));
  const fs::path file = results_dir_ / cat(sha256_hex(cache_key).substr(0, 16), ".json");
  const auto known = load_json_file<ProbeResult>(file);
  if (known && cached == CachedResult::use) co_return *known;

  log::info("trying ", traits.title, ' ', version);
  ProbeResult result = co_await try_boot(runtime, image);
  result.version = version;
  if (::access(results_dir_.parent_path().c_str(), W_OK) != 0) co_return result;
  make_folder(results_dir_);
  // Cache successes. The only failure worth caching is a KVM that hangs, because it is slow to
  // detect and unlikely to go away. If it has worked before, the host is more likely just busy.
  const bool has_worked = known && known->works;
  if (result.works || (result.timed_out && traits.isolation == Isolation::kvm && !has_worked)) {
    save_json_file(file, result);
  } else {
    fs::remove(file);
  }
  co_return result;
}

Task<ProbeResult> Engines::try_boot(Runtime& runtime, Image image) {
  const bool on_kvm = runtime.traits().isolation == Isolation::kvm;
  const BootRequest request{
      .id = SandboxId::generate(), .image = std::move(image), .is_probe = true};
  const Time start = now();
  try {
    co_await launcher_.create(runtime, request,
                              on_kvm ? std::optional{kvm_probe_timeout_} : std::nullopt);
  } catch (const Error& error) {
    if (error.code() == Code::no_capacity) throw;
    const char* advice =
        "/dev/kvm opens but may be unable to run a guest. Use a bare-metal host or one with nested "
        "virtualisation; on a slow one, raise SPACE_KVM_PROBE_TIMEOUT; then run `space doctor`. "
        "Here, ";
    const bool timed_out = error.code() == Code::deadline;
    const bool blames_kvm =
        on_kvm && !error.has_reason("guest_panicked") && (timed_out || engine_mentions_kvm(error));
    co_return ProbeResult{.problem = cat(blames_kvm ? advice : "", error.what()),
                          .timed_out = timed_out};
  }
  const Duration boot_time = now() - start;
  co_await table_.destroy(request.id);
  co_return ProbeResult{.works = true, .boot_time = boot_time};
}

}  // namespace space::node
