#include "node/storage/bases.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"
#include "base/sparse.hpp"
#include "node/machines/guest_command.hpp"

namespace space::node {

// Returns true if starting from a base snapshot pays off. It does for an image with apps or Docker,
// which are slow to start. Without them, gVisor boots faster than it restores, and a VM with an
// unusual disk size is too rare to deserve a base. A sandbox with volumes never uses one, because a
// guest mounts its volumes only at boot.
bool Bases::is_worth_one(const runtime::Runtime& runtime, const BootRequest& request) const {
  return core_.settings.base_snapshots && request.drives.empty() &&
         (!request.image.apps.empty() || request.image.runs_containers() ||
          (runtime.traits().is_vm() && request.size.disk_mib == Size{}.disk_mib));
}

Task<> Bases::create(runtime::Runtime& runtime, BootRequest request) {
  if (is_worth_one(runtime, request) && co_await create_from_base(runtime, request)) co_return;
  // In a cold boot, the apps start with their sandbox's variables and network.
  if (request.readiness == MachineRole::spare && !request.image.apps.empty())
    throw Error(Code::failed_precondition,
                "without a base snapshot, its apps cannot start before their sandbox")
        .with("reason", "spare_impossible");
  co_await core_.launcher.create(runtime, request);
  // In a base snapshot the apps are ready already. After a cold boot they are still starting, so
  // wait for the required ones.
  std::vector<App> required = request.image.apps;
  std::erase_if(required, [](const App& app) { return !app.is_required(); });
  if (required.empty()) co_return;
  co_await on_failure(until_apps_ready(core_.table, request.id, required, request.image.env),
                      core_.table.destroy(request.id));
}

Task<> Bases::ensure(runtime::Runtime& runtime, BootRequest request) {
  if (!is_worth_one(runtime, request)) co_return;
  const ObjectStore::Lease base = co_await lease_for(runtime, request);
  // Make each base only once, because making an evicted base again would evict something else.
  if (ensured_.contains(base.id())) co_return;
  co_await provide(runtime, request, base);
  ensured_.insert(base.id());
}

std::map<std::string, int64_t> Bases::sizes() const {
  std::map<std::string, int64_t> sizes;
  for (const fs::path& folder : list_folder(core_.settings.data_dir, "bases")) {
    try {
      const Manifest manifest = SnapshotFolder{folder}.manifest();
      for (const Part& part : manifest.parts)
        sizes[manifest.origin.image.digest] += part.is_pin ? 0 : bytes_on_disk(folder / part.name);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The base is being made or deleted.
    }
  }
  return sizes;
}

Task<> Bases::prepare(runtime::Runtime& runtime, BootRequest request) {
  const ObjectStore::Lease base = co_await lease_for(runtime, request);
  given_up_.erase(base.id());
  co_await provide(runtime, request, base);
}

Task<ObjectStore::Lease> Bases::lease_for(runtime::Runtime& runtime, const BootRequest& request) {
  const std::string fingerprint = co_await core_.launcher.fingerprint(runtime, request);
  co_return core_.objects.lease({ObjectKind::bases, fingerprint.substr(0, 32)});
}

Task<> Bases::provide(runtime::Runtime& runtime, const BootRequest& request,
                      const ObjectStore::Lease& base) {
  // Concurrent requests for the same base wait for this one boot, which is faster than a boot each.
  const Semaphore::Permit turn = co_await base.lock();
  std::erase_if(given_up_, [](const auto& entry) { return now() - entry.second > 10min; });
  if (given_up_.contains(base.id()) || fs::exists(base.path() / SnapshotFolder::kManifest))
    co_return;
  const BootRequest pristine{.id = SandboxId::generate(),
                             .size = request.size,
                             .image = request.image,
                             .org = request.org,
                             .requires_docker = request.requires_docker};
  co_await finally(make(runtime, pristine, base), core_.table.destroy(pristine.id));
}

Task<bool> Bases::create_from_base(runtime::Runtime& runtime, BootRequest request) {
  const ObjectStore::Lease base = co_await lease_for(runtime, request);
  try {
    co_await provide(runtime, request, base);
  } catch (const Error& error) {
    if (!given_up_.contains(base.id())) throw;
    log::warn("cannot make a base snapshot: ", error.what());
  }
  const fs::path folder = base.path();
  if (!fs::exists(folder / SnapshotFolder::kManifest)) co_return false;
  const bool is_wanted_now = request.readiness == MachineRole::in_use;
  try {
    request.snapshot = co_await offload([&] { return SnapshotFolder{folder}; });
    co_await core_.launcher.create(runtime, std::move(request));
    co_return true;
  } catch (...) {
    const Error error = Error::from_unless_cancelled();
    // These failures are not the base's fault, so keep it. A background start runs at low priority,
    // and can time out just because the node is busy.
    if (error.code() == Code::no_capacity || (error.code() == Code::deadline && !is_wanted_now))
      throw;
    log::warn("the base snapshot ", folder.filename(), " will be made again: ", error.what());
  }
  co_await ObjectStore::remove(base);
  co_return false;
}

// Boots a guest, and saves it as a base. Throws if the guest does not boot or its apps do not get
// ready. A failure to save is only logged, since the caller can still do a cold boot.
Task<> Bases::make(runtime::Runtime& runtime, BootRequest request, const ObjectStore::Lease& base) {
  const fs::path folder = base.path();
  co_await core_.launcher.create(runtime, request);
  fault_point("base.booted");
  try {
    co_await until_apps_ready(core_.table, request.id, request.image.apps, request.image.env);
  } catch (const Error&) {
    given_up_[base.id()] = now();
    throw;
  }
  try {
    co_await core_.pauser.freeze(runtime, request.id);
    SnapshotWriter writer = co_await core_.pauser.save(runtime, request.id, folder);
    co_await offload([&] { writer.commit({}); });
    co_return;
  } catch (...) {
    log::warn("cannot make a base snapshot: ", Error::from_unless_cancelled().what());
  }
  given_up_[base.id()] = now();
  co_await offload([&] { fs::remove_all(folder); });
}

}  // namespace space::node
