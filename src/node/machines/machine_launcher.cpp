#include "node/machines/machine_launcher.hpp"

#include "base/crypto.hpp"
#include "base/fault.hpp"
#include "base/free_space.hpp"
#include "base/json_file.hpp"
#include "base/log.hpp"
#include "base/sparse.hpp"
#include "node/machines/boot_phases.hpp"
#include "node/machines/containers.hpp"
#include "node/storage/ext4.hpp"

namespace space::node {

MachineLauncher::MachineLauncher(MachineTable& table, ObjectStore& objects,
                                 ArtifactStore& artifacts, Admission& admission,
                                 NetnsPool& netns_pool)
    : table_(table),
      objects_(objects),
      artifacts_(artifacts),
      admission_(admission),
      netns_pool_(netns_pool) {}

Task<> MachineLauncher::create(runtime::Runtime& runtime, BootRequest request,
                               std::optional<Duration> limit) {
  if (request.snapshot) {
    const MachineConfig& origin = request.snapshot->manifest().origin;
    require_compatible(origin, runtime);
    request.size = origin.size;
    request.image = origin.image;
  }
  require_free_space(table_.settings().data_dir);
  // Remove whatever an interrupted attempt has left.
  co_await table_.destroy(request.id);
  co_await boot_or_undo(runtime, request, limit.value_or(table_.settings().boot_timeout),
                        table_.destroy(request.id));
}

Task<> MachineLauncher::start(runtime::Runtime& runtime, BootRequest request) {
  co_await table_.stop(request.id);
  require_disk(request.id);
  // A disk that a VM has written must never reach gVisor, for which the host would mount it.
  const MachineConfig config = co_await table_.config_of(request.id);
  if (config.engine != runtime.traits().engine) require_compatible(config, runtime);
  try {
    co_await repair_disk(table_.disk_of(request.id));
  } catch (const Error& error) {
    // Boot anyway: the disk may still mount, and then its owner can copy the files out.
    log::warn(request.id, " starts with errors on its disk: ", error.what());
  }
  co_await boot_or_undo(runtime, request, table_.settings().boot_timeout, table_.stop(request.id));
}

void MachineLauncher::require_disk(const SandboxId& id) const {
  if (!fs::exists(table_.disk_of(id)))
    throw Error(Code::failed_precondition, "the sandbox has no disk to start from");
}

Task<> MachineLauncher::unpack(SandboxId id, SnapshotFolder snapshot) {
  MachineConfig config = snapshot.manifest().origin;
  config.kit.clear();  // The sandbox will boot on the engine that is installed then.
  const Artifacts artifacts = co_await artifacts_.lease(config, snapshot.path());
  co_await table_.destroy(id);
  const auto copy = [&] {
    snapshot.verify_disk();
    snapshot.unpack_disk(table_.dir_of(id));
  };
  co_await on_failure(offload(copy), table_.destroy(id));
}

Task<std::string> MachineLauncher::fingerprint(runtime::Runtime& runtime,
                                               const BootRequest& request) {
  const MachineConfig origin = co_await describe(runtime, request);
  const auto& [iops, disk, network] = table_.settings().throttle;
  co_return sha256_hex(
      cat(to_text(to_json(origin)), iops, ' ', disk, ' ', network, table_.network().trust_anchor));
}

void MachineLauncher::apply_node_settings(BootRequest& request) const {
  request.process_limit = table_.settings().ceilings.process_limit(request.size);
  request.output_bytes_per_process = table_.settings().output_mib_per_process * kMiB;
  request.trust_anchor = table_.network().trust_anchor;
}

std::string MachineLauncher::version_of(const runtime::Runtime& runtime) {
  const std::scoped_lock lock{versions_mutex_};
  const fs::path program = runtime.program();
  std::string& version =
      versions_[cat(program, fs::last_write_time(program).time_since_epoch().count())];
  if (version.empty()) version = runtime.inspect();
  return version;
}

Task<MachineConfig> MachineLauncher::describe(runtime::Runtime& runtime,
                                              const BootRequest& request) {
  const HostProfile host = this_host(runtime);
  MachineConfig origin{.engine = host.engine,
                       .title = host.title,
                       .cpu = host.cpu,
                       .size = request.size,
                       .image = request.image,
                       .drives = request.drives};
  origin.version = co_await offload([&] { return version_of(runtime); });
  origin.kit = co_await artifacts_.pin_engine(runtime);
  co_return origin;
}

// The snapshot has the absolute paths of its volumes, which may have moved since.
MachineConfig MachineLauncher::config_to_restore(const SnapshotFolder& snapshot) const {
  MachineConfig origin = snapshot.manifest().origin;
  for (runtime::Drive& drive : origin.drives)
    drive.file = objects_.path_of({ObjectKind::volumes, fs::path{drive.file}.filename()});
  return origin;
}

Task<> MachineLauncher::boot_or_undo(runtime::Runtime& runtime, BootRequest request, Duration limit,
                                     Task<> undo) {
  apply_node_settings(request);
  std::optional<Error> failure;
  try {
    co_return co_await on_failure(boot_with_docker(runtime, request, limit), std::move(undo));
  } catch (const Error& error) {
    if (error.code() == Code::no_capacity || is_damage(error)) throw;
    failure = error;
  }
  // Look for a better explanation. If something on the host has changed, such as a program that was
  // replaced or damaged, these checks throw the real cause.
  if (request.snapshot) co_await artifacts_.verify_engine(request.snapshot->manifest().origin);
  const std::string version = co_await offload([&] { return runtime.inspect(); });
  if (!request.snapshot || request.snapshot->manifest().origin.version == version)
    throw Error{*failure};
  throw Error(failure->code(), failure->what(), " (the snapshot is from version ",
              request.snapshot->manifest().origin.version, " of the engine, and this host has ",
              version, ')');
}

Task<> MachineLauncher::boot_with_docker(runtime::Runtime& runtime, const BootRequest& request,
                                         Duration limit) {
  co_await boot(runtime, request, limit);
  if (request.image.runs_containers() && !request.only_inspects)
    co_await await_containers(table_, request.id, request.requires_docker);
}

Task<> MachineLauncher::boot(runtime::Runtime& runtime, const BootRequest& request,
                             Duration limit) {
  telemetry::Phases phases{kBootPhases};
  const Admission::Ticket ticket = co_await admit(runtime, request);
  phases.end("admission");
  Task<> booting = launch(runtime, request, ticket.memory, limit);
  if (request.snapshot) {
    // Verify the snapshot while it loads. No client gets access before both have finished.
    co_await both(offload([&] { request.snapshot->verify(); }), std::move(booting));
  } else {
    co_await std::move(booting);
  }
  fault_point("machine.greeted");
  const std::shared_ptr<Machine> booted = table_.machine(request.id);
  co_await offload([&] { booted->finish_start(request.size); });
  table_.start_watching(request.id, booted);
}

Task<Admission::Ticket> MachineLauncher::admit(const runtime::Runtime& runtime,
                                               const BootRequest& request) {
  Admission::Request needed = admission_request_for(runtime, request);
  if (request.is_probe) co_return Admission::Ticket{.memory = admission_.occupy(needed.size_mib)};
  if (request.readiness == MachineRole::in_use) co_return co_await admission_.enter(needed);
  if (auto ticket = admission_.try_enter_background(needed)) co_return std::move(*ticket);
  throw Error(Code::no_capacity, "the node has no memory to spare");
}

Admission::Request MachineLauncher::admission_request_for(const runtime::Runtime& runtime,
                                                          const BootRequest& request) {
  constexpr int64_t kEngineAndKernelMib = 96;
  int64_t bytes = 0;
  int64_t loan_bytes = 0;
  if (const auto& snapshot = request.snapshot) {
    loan_bytes = runtime.memory_to_restore(snapshot->path());
    for (const Part& part : snapshot->manifest().parts) {
      const fs::path file = snapshot->path() / part.name;
      if (part.holds_memory() && fs::exists(file)) bytes += bytes_on_disk(file);
    }
  }
  const int64_t size_mib = request.size.memory_mib;
  return {request.org, size_mib,
          std::min(kEngineAndKernelMib + bytes / kMiB, size_mib) + loan_bytes / kMiB,
          request.may_preempt};
}

Task<> MachineLauncher::launch(runtime::Runtime& runtime, const BootRequest& request,
                               Admission::Share memory, Duration limit) {
  telemetry::Phases phases{kBootPhases};
  const SandboxDir dir = table_.dir_of(request.id);
  MachineConfig origin;
  if (request.snapshot) {
    origin = config_to_restore(*request.snapshot);
  } else {
    origin = co_await describe(runtime, request);
  }
  const Artifacts artifacts =
      co_await artifacts_.lease(origin, request.snapshot ? request.snapshot->path() : dir.folder);
  runtime::SandboxNetns link = co_await netns_pool_.take(runtime.traits().link);
  const std::shared_ptr<Machine> machine = co_await offload([&] {
    artifacts.verify_image();
    prepare_dir(dir, request, origin);
    fault_point("machine.furnished");
    return Machine::launch(dir, runtime, request, origin, artifacts, std::move(link),
                           table_.settings().throttle);
  });
  machine->keep_memory_share(std::move(memory));
  table_.add(request.id, machine);
  phases.end("launch");
  fault_point("machine.launched");
  // fsync the files during the boot, which takes longer anyway. After a power cut the sandbox
  // starts from these files.
  co_await both(handshake(runtime, request, limit), offload([&] { dir.sync_persistent_files(); }));
}

void MachineLauncher::prepare_dir(const SandboxDir& dir, const BootRequest& request,
                                  const MachineConfig& origin) const {
  if (request.snapshot) return request.snapshot->unpack_disk(dir);
  make_folder(dir.folder, 0700);
  if (request.is_probe) write_file(dir.probe_mark(), "");
  const bool is_new = !fs::exists(dir.disk());
  if (is_new) create_disk(dir.disk(), request.size.disk_mib, objects_.scratch());
  save_json_file(dir.origin(), origin, {.durable = !is_new});
}

Task<> MachineLauncher::handshake(runtime::Runtime& runtime, const BootRequest& request,
                                  Duration limit) {
  telemetry::Phases phases{kBootPhases};
  const std::shared_ptr<Machine> starting = table_.machine(request.id);
  Task<> connected = table_.network().connect ? table_.network().connect(request.id) : yield();
  co_await both(starting->handshake(runtime, request, limit), std::move(connected));
  if (table_.network().update_trust) co_await table_.network().update_trust(request.id);
  phases.end(request.snapshot ? "guest_restore" : "guest_boot");
}

}  // namespace space::node
