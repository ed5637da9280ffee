#include "node/api/machine_service.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"
#include "node/machines/containers.hpp"
#include "node/machines/guest_command.hpp"

namespace space::node {

namespace {

BootRequest boot_request(const SandboxId& id, const GuestConfig& tenant) {
  return {.id = id, .size = tenant.size, .env = tenant.env, .org = tenant.org};
}

}  // namespace

// Runs `work` while holding the sandbox's lock. A request whose caller has disconnected may still
// be cleaning up when the next request arrives.
template <class Reply>
Task<Reply> MachineService::run_exclusively(SandboxId id, Task<Reply> work) {
  const Hold held = locks_.hold(id);
  const Semaphore::Permit turn = co_await held->acquire();
  co_return co_await std::move(work);
}

// Runs `work` while the machine is exempt from being frozen for a memory shortage. This is for
// short operations that need the machine's engine to run.
template <class Reply>
Task<Reply> MachineService::without_memory_holds(SandboxId id, Task<Reply> work) {
  const Hold exemption = deps_.pressure.exempt_from_memory_holds(id);
  co_return co_await std::move(work);
}

void MachineService::add_calls(rpc::Table& table) {
  table.add_all<Create, Start, Restore, Freeze, Thaw, Capture>([this](const auto& request) {
    return run_exclusively(request.machine, without_memory_holds(request.machine, serve(request)));
  });
  table.add_all<Secure, Discard, Unpack, Stop, Destroy, LimitCpus>(
      [this](const auto& request) { return run_exclusively(request.machine, serve(request)); });
  table.add_all<CheckSnapshot>([this](const CheckSnapshot& request) {
    return deps_.snapshots.check(deps_.runtime, request.snapshot);
  });
  table.add_all<LoadImage>([this](LoadImage request) { return serve(std::move(request)); });
  table.add_all<EnsureBase>([this](EnsureBase request) { return ensure_base(std::move(request)); });
}

Task<std::string> MachineService::serve(Create request) {
  const Release release = co_await deps_.system.find_local_release(request.release);
  const ImageLease lease = co_await deps_.images.lease(release);
  BootRequest boot = boot_request(request.machine, request.tenant);
  boot.image = lease.image;
  boot.drives = request.drives;
  boot.readiness = request.readiness;
  co_await decide_on_containers(request, boot);
  if (boot.readiness != MachineRole::in_use) {
    co_await make_slot(std::move(boot));
  } else if (!co_await deps_.core.parker.unpark(deps_.runtime, boot)) {
    co_await deps_.bases.create(deps_.runtime, std::move(boot));
  } else if (request.has_network) {
    co_await on_failure(deps_.network.refresh(boot.id), deps_.core.table.destroy(boot.id));
  }
  co_return lease.image.digest;
}

Task<> MachineService::decide_on_containers(const Create& request, BootRequest& boot) {
  constexpr size_t kMaxRemembered = 10'000;
  Image& image = boot.image;
  const std::optional<bool> wanted = request.containers ? request.containers : image.containers;
  image.containers.reset();
  if (!wanted.value_or(request.detects_docker)) co_return;
  if (!has_docker_.contains(image.digest)) {
    const bool is_found = co_await offload([&] { return has_docker_daemon(image); });
    if (has_docker_.size() == kMaxRemembered) has_docker_.clear();
    has_docker_[image.digest] = is_found;
  }
  boot.requires_docker = wanted.has_value();
  if (has_docker_.at(image.digest)) {
    image.containers = true;
  } else if (boot.requires_docker) {
    throw Error(Code::failed_precondition,
                "containers need a Docker daemon, and the image has no dockerd: install docker.io "
                "or docker-ce in it, or use the template docker")
        .with("reason", "docker_missing");
  }
}

Task<> MachineService::serve(LoadImage request) {
  if (!(co_await deps_.core.table.config_of(request.id)).image.runs_containers())
    throw Error(Code::failed_precondition,
                "the sandbox runs no Docker daemon: create it with containers, or from the "
                "template docker");
  const Release release = co_await deps_.system.find_local_release(request.release);
  const ImageLease lease = co_await deps_.images.lease(release);
  const Hold held = loads_.hold(request.id);
  const Semaphore::Permit turn =
      co_await with_deadline(1h, "waiting for other images to load", held->acquire());
  co_await load_into_docker(deps_.core.table, request.id, lease.image.file, release.config,
                            request.name);
}

Task<> MachineService::make_slot(BootRequest request) {
  // Let the boots that a client is waiting for go first. The wait is limited, so that a steady
  // stream of them cannot starve the pool.
  for (const Time limit = now() + 1s; now() < limit && !deps_.core.admission.is_quiet();)
    co_await sleep_for(50ms);
  co_await deps_.bases.create(deps_.runtime, request);
  co_await deps_.runtime.until_loaded(deps_.core.table.machine(request.id)->pid());
  co_await warm_up(deps_.core.table, request.id);
  co_await deps_.core.parker.park(deps_.runtime, request);
  fault_point("slot.made");
}

Task<> MachineService::ensure_base(EnsureBase request) {
  const Release release = co_await deps_.system.find_local_release(request.release);
  const ImageLease lease = co_await deps_.images.lease(release);
  BootRequest boot{.size = request.size, .image = lease.image};
  co_await deps_.bases.ensure(deps_.runtime, std::move(boot));
}

Task<> MachineService::serve(Start request) {
  if (request.engine != deps_.runtime.traits().engine) {
    throw Error(Code::failed_precondition, "the sandbox's disk is for ", name_of(request.engine),
                ": start the server with --runtime ", name_of(request.engine));
  }
  BootRequest boot = boot_request(request.machine, request.tenant);
  boot.drives = request.drives;
  deps_.core.launcher.require_disk(boot.id);
  const MachineConfig config = co_await deps_.core.table.config_of(boot.id);
  boot.image = config.image;
  try {
    co_return co_await deps_.core.launcher.start(deps_.runtime, boot);
  } catch (const Error& error) {
    if (!is_damage(error) || config.image.is_system()) throw;
  }
  // This fetches the image again, or explains why it cannot.
  const Release release{
      .org_id = boot.org, .digest = config.image.digest, .file_digest = config.image.object().name};
  const ImageLease lease = co_await deps_.images.lease(release);
  co_await deps_.core.launcher.start(deps_.runtime, std::move(boot));
}

Task<Restored> MachineService::serve(Restore request) {
  BootRequest boot = boot_request(request.machine, request.tenant);
  boot.may_preempt = request.may_preempt;
  const MachineConfig origin =
      co_await deps_.snapshots.restore(deps_.runtime, request.snapshot, std::move(boot));
  co_return Restored{origin.image.digest,
                     deps_.core.table.machine(request.machine)->restarted_containers};
}

Task<> MachineService::serve(Freeze request) {
  // Throws if the sandbox's configuration is unreadable, before the thaw below changes anything.
  co_await deps_.core.table.config_of(request.machine);
  runtime::Runtime& engine = deps_.engines.runtime_for(request.engine);
  if (request.may_be_frozen)
    // A freeze needs the guest's agent to answer, so undo any earlier freeze first.
    co_await deps_.core.pauser.thaw(engine, request.machine);
  co_await deps_.core.pauser.freeze(engine, request.machine);
}

Task<std::vector<RestartedContainer>> MachineService::serve(Thaw request) {
  const std::shared_ptr<Machine> machine = deps_.core.table.machine(request.machine);
  co_await deps_.core.pauser.thaw(deps_.engines.runtime_for(request.engine), request.machine);
  co_await deps_.network.update_trust(request.machine);  // Its policy may have changed meanwhile.
  if ((co_await deps_.core.table.config_of(request.machine)).image.runs_containers())
    co_await await_containers(deps_.core.table, request.machine);
  co_return machine->restarted_containers;
}

Task<Captured> MachineService::serve(Capture request) {
  SnapshotWriter writer = co_await deps_.snapshots.capture(
      deps_.engines.runtime_for(request.engine), request.machine, request.snapshot);
  const MachineConfig& origin =
      writers_.insert_or_assign(request.machine, std::move(writer)).first->second.origin();
  co_return Captured{origin.size.memory_mib, origin.host()};
}

Task<SnapshotSize> MachineService::serve(Secure request) {
  auto writer = writers_.extract(request.machine);
  if (!writer || writer.mapped().folder().filename() != request.snapshot.str())
    throw rpc::unreachable("the node has restarted since it took the snapshot");
  using enum SnapshotStore::Copies;
  co_return co_await deps_.snapshots.commit(request.snapshot, std::move(writer.mapped()),
                                            request.org,
                                            request.stays_on_node ? node_only : node_and_remote);
}

Task<> MachineService::serve(Discard request) {
  writers_.erase(request.machine);
  co_await deps_.snapshots.discard(request.snapshot);
}

Task<> MachineService::serve(Unpack request) {
  co_await deps_.snapshots.unpack(request.snapshot, request.machine);
}

Task<std::string> MachineService::serve(Stop request) {
  const bool is_running = deps_.core.table.is_running(request.machine);
  const std::string ending = is_running ? "" : deps_.core.table.explain_loss(request.machine);
  if (request.flushes && is_running && !co_await deps_.pressure.flush_before_stop(request.machine))
    throw Error(Code::no_capacity, explain_hold(Shortage::disk)).with("reason", "sandbox_held");
  co_await deps_.core.table.stop(request.machine);
  co_return ending;
}

Task<> MachineService::serve(Destroy request) {
  const SandboxId& id = request.machine;
  writers_.erase(id);
  // A paused guest cannot flush. If it has volumes, it did so before the pause.
  if (request.flushes && deps_.core.table.is_running(id) &&
      !deps_.core.table.machine(id)->is_frozen()) {
    // A delete must succeed even when the disk is full, because deleting is how space is freed.
    if (!co_await deps_.pressure.flush_before_stop(id))
      log::warn(
          id, " is deleted with no room to write out its volumes, which may lose unsynced writes");
  }
  co_await deps_.core.table.destroy(id);
  if (!request.keeps_egress_log) co_await deps_.network.forget(id);
}

Task<> MachineService::serve(LimitCpus request) {
  co_await deps_.core.table.limit_cpus(request.machine, request.count);
}

}  // namespace space::node
