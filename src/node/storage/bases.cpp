#include "node/storage/bases.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"
#include "base/sparse.hpp"
#include "node/machines/guest_command.hpp"

namespace space::node {

// Returns true if starting from a base snapshot pays off. It does for an image with apps, which are
// slow to start. Without apps, gVisor boots faster than it restores, and a VM with an unusual disk
// size is too rare to deserve a base. A sandbox with volumes never uses one, because a guest mounts
// its volumes only at boot.
bool Bases::is_worth_one(const runtime::Runtime& runtime, const BootRequest& request) const {
  return core_.settings.base_snapshots && request.drives.empty() &&
         (!request.image.apps.empty() ||
          (runtime.traits().is_vm() && request.size.disk_mib == Size{}.disk_mib));
}

Task<> Bases::create(runtime::Runtime& runtime, BootRequest request) {
  if (is_worth_one(runtime, request) && co_await create_from_base(runtime, request)) co_return;
  co_await core_.launcher.create(runtime, request);
  // In a base snapshot the apps are ready already. After a cold boot they are still starting, so
  // wait for the required ones.
  std::vector<App> required = request.image.apps;
  std::erase_if(required, [](const App& app) { return !app.is_required(); });
  if (required.empty() || request.readiness == MachineRole::spare) co_return;
  co_await on_failure(until_apps_ready(core_.table, request.id, required, request.image.env),
                      core_.table.destroy(request.id));
}

Task<> Bases::ensure(runtime::Runtime& runtime, BootRequest request) {
  if (!is_worth_one(runtime, request)) co_return;
  const fs::path folder = co_await folder_for(runtime, request);
  // Make each base only once. The cache has room for only a few, and making an evicted base again
  // would evict another.
  if (ensured_.contains(folder)) co_return;
  co_await provide(runtime, request, folder);
  ensured_.insert(folder);
}

std::map<std::string, int64_t> Bases::sizes() const {
  std::map<std::string, int64_t> sizes;
  for (const fs::path& folder : fs::directory_iterator{folder_}) {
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
  const fs::path folder = co_await folder_for(runtime, request);
  given_up_.erase(folder);
  co_await provide(runtime, request, folder);
}

Task<fs::path> Bases::folder_for(runtime::Runtime& runtime, const BootRequest& request) {
  const std::string fingerprint = co_await core_.launcher.fingerprint(runtime, request);
  co_return folder_ / fingerprint.substr(0, 32);
}

Task<> Bases::provide(runtime::Runtime& runtime, const BootRequest& request,
                      const fs::path& folder) {
  // Concurrent requests for the same base wait for this one boot, which is faster than a boot each.
  const Semaphore::Permit turn = co_await making_.try_emplace(folder, 1).first->second.acquire();
  std::erase_if(given_up_, [](const auto& entry) { return now() - entry.second > 10min; });
  if (given_up_.contains(folder) || fs::exists(folder / SnapshotFolder::kManifest)) co_return;
  const BootRequest pristine{.id = SandboxId::generate(),
                             .size = request.size,
                             .image = request.image,
                             .org = request.org};
  co_await finally(make(runtime, pristine, folder), core_.table.destroy(pristine.id));
}

Task<bool> Bases::create_from_base(runtime::Runtime& runtime, BootRequest request) {
  const fs::path folder = co_await folder_for(runtime, request);
  try {
    co_await provide(runtime, request, folder);
  } catch (const Error& error) {
    if (!given_up_.contains(folder)) throw;
    log::warn("cannot make a base snapshot: ", error.what());
  }
  if (!fs::exists(folder / SnapshotFolder::kManifest)) co_return false;
  const bool is_wanted_now = request.readiness == MachineRole::in_use;
  try {
    request.snapshot = co_await offload([&] {
      fs::last_write_time(folder, fs::file_time_type::clock::now());
      return SnapshotFolder{folder};
    });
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
  const Semaphore::Permit turn = co_await making_.at(folder).acquire();
  co_await offload([&] { fs::remove_all(folder); });
  co_return false;
}

// Boots a guest, and saves it as a base. Throws if the guest does not boot or its apps do not get
// ready. A failure to save is only logged, since the caller can still do a cold boot.
Task<> Bases::make(runtime::Runtime& runtime, BootRequest request, fs::path folder) {
  co_await core_.launcher.create(runtime, request);
  fault_point("base.booted");
  try {
    co_await until_apps_ready(core_.table, request.id, request.image.apps, request.image.env);
  } catch (const Error&) {
    given_up_[folder] = now();
    throw;
  }
  try {
    co_await core_.pauser.freeze(runtime, request.id);
    Draft draft = co_await core_.pauser.save(runtime, request.id, folder);
    co_await offload([&] {
      draft.seal(Draft::Use::shared, core_.pins);
      drop_oldest();
    });
    co_return;
  } catch (...) {
    log::warn("cannot make a base snapshot: ", Error::from_unless_cancelled().what());
  }
  given_up_[folder] = now();
  co_await offload([&] { fs::remove_all(folder); });
}

void Bases::drop_orphans(const std::set<std::string>& digests) const {
  for (const fs::path& folder : fs::directory_iterator{folder_}) {
    if (!fs::exists(folder / SnapshotFolder::kManifest) ||
        !fs::exists(folder / SnapshotFolder::kImage))
      continue;
    try {
      if (digests.contains(SnapshotFolder{folder}.manifest().origin.image.digest)) continue;
    } catch (const Error& error) {
      if (!is_damage(error)) throw;
    }
    if (now() - std::chrono::file_clock::to_sys(fs::last_write_time(folder)) > 1min)
      fs::remove_all(folder);
  }
}

void Bases::drop_oldest() const {
  constexpr size_t kMaxKept = 8;
  std::multimap<fs::file_time_type, fs::path> by_use;
  for (const auto& entry : fs::directory_iterator{folder_})
    by_use.emplace(entry.last_write_time(), entry);
  while (by_use.size() > kMaxKept) {
    fs::remove_all(by_use.begin()->second);
    by_use.erase(by_use.begin());
  }
}

}  // namespace space::node
