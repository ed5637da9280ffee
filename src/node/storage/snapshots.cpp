#include "node/storage/snapshots.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"

namespace space::node {
namespace {

constexpr const char* kArchivedMark = "archived";

std::set<SnapshotId> snapshots_in(const fs::path& folder) {
  std::set<SnapshotId> ids;
  for (const auto& entry : fs::directory_iterator{folder}) {
    const std::string name = entry.path().stem();
    if (SnapshotId::is_valid(name)) ids.insert(SnapshotId::parse(name));
  }
  return ids;
}

// Renames the folder before deleting it, so that a crash never leaves a partial snapshot under the
// real name.
void remove_folder(const fs::path& folder) {
  const fs::path aside = cat(folder, ".part");
  fs::remove_all(aside);
  if (fs::exists(folder)) fs::rename(folder, aside);
  fs::remove_all(aside);
}

Task<> restore_from(NodeCore& core, runtime::Runtime& runtime, BootRequest request,
                    SnapshotFolder snapshot, MachineConfig& origin) {
  origin = snapshot.manifest().origin;
  request.snapshot = std::move(snapshot);
  co_await core.launcher.create(runtime, std::move(request));
}

}  // namespace

Snapshots::Snapshots(NodeCore& core, fs::path folder, Archive* archive)
    : core_(core), folder_(std::move(folder)), archive_(archive) {
  make_folder(folder_, 0700);
  sync_path(folder_.parent_path());
  if (archive_) to_backfill_ = snapshots_in(folder_);
}

Task<> Snapshots::heavy(std::function<void()> work) {
  const Semaphore::Permit turn = co_await heavy_.acquire();
  co_await run_blocking(std::move(work));
}

Task<Draft> Snapshots::capture(runtime::Runtime& runtime, SandboxId sandbox, SnapshotId id) {
  const auto held = in_use_.hold(id);
  const Semaphore::Permit changing = co_await held->acquire();
  to_backfill_.erase(id);
  co_return co_await core_.pauser.save(runtime, std::move(sandbox), folder_of(id));
}

Task<int64_t> Snapshots::secure(SnapshotId id, Draft draft, Draft::Use use) {
  int64_t bytes = 0;
  co_await heavy([&] {
    bytes = draft.seal(use, core_.pins);
    fault_point("snapshot.sealed");
    if (!archive_ || use == Draft::Use::shared) return;
    archive_->upload(id, SnapshotFolder{draft.folder()});
    write_file(draft.folder() / kArchivedMark, "");
  });
  co_return bytes;
}

Task<> Snapshots::discard(SnapshotId id) {
  co_await offload([&] { remove_folder(folder_of(id)); });
}

Task<> Snapshots::attempt(const SnapshotId& id, const Work& work, bool fetch) {
  const auto held = in_use_.hold(id);
  const fs::path folder = folder_of(id);
  Semaphore::Permit changing = co_await held->acquire();
  if (archive_ && (fetch || !fs::exists(folder))) {
    const fs::path draft = cat(folder, ".part");
    const auto download = [&] {
      fs::remove_all(draft);
      archive_->download(id, draft, core_.pins);
      write_file(draft / kArchivedMark, "");
      fs::remove_all(folder);
      fs::rename(draft, folder);
    };
    co_await on_failure(heavy(download), offload([&] { fs::remove_all(draft); }));
  }
  changing.reset();
  if (!fs::exists(folder)) {
    throw Error(Code::failed_precondition,
                "the snapshot is not on this node: if it is in a blob store, ",
                "name that in --blob-store");
  }
  co_await work(co_await offload([&] { return SnapshotFolder{folder}; }));
}

Task<> Snapshots::with(SnapshotId id, Work work) {
  try {
    co_return co_await attempt(id, work, false);
  } catch (const Error& error) {
    if (!is_damage(error) || !archive_) throw;
    log::warn(id, " will be fetched again, since ", error.what());
  }
  co_await attempt(id, work, true);
}

Task<> Snapshots::check(runtime::Runtime& runtime, SnapshotId id) {
  return with(std::move(id), [this, &runtime](const SnapshotFolder& snapshot) {
    require_compatible(snapshot.manifest().origin, runtime);
    return heavy([snapshot] { snapshot.verify(); });
  });
}

Task<MachineConfig> Snapshots::restore(runtime::Runtime& runtime, SnapshotId id,
                                       BootRequest request) {
  MachineConfig origin;
  co_await with(id, [&](SnapshotFolder snapshot) {
    return restore_from(core_, runtime, request, std::move(snapshot), origin);
  });
  co_return origin;
}

Task<> Snapshots::unpack(SnapshotId id, SandboxId sandbox) {
  return with(std::move(id), [this, sandbox = std::move(sandbox)](SnapshotFolder snapshot) {
    return core_.launcher.unpack(sandbox, std::move(snapshot));
  });
}

Task<guest_client::Survey> Snapshots::survey(runtime::Runtime& runtime, SnapshotId id,
                                             std::string path) {
  const Semaphore::Permit turn = co_await surveys_.acquire();
  const SandboxId guest = SandboxId::generate();
  guest_client::Survey found;
  co_await finally(survey_disk(runtime, id, guest, path, found), core_.table.destroy(guest));
  co_return found;
}

Task<> Snapshots::survey_disk(runtime::Runtime& runtime, SnapshotId id, SandboxId guest,
                              std::string path, guest_client::Survey& found) {
  co_await unpack(id, guest);
  const MachineConfig origin = co_await core_.table.config_of(guest);
  BootRequest request{guest, origin.size, origin.image};
  request.only_inspects = true;
  co_await core_.launcher.start(runtime, std::move(request));
  const auto call = co_await core_.table.call(guest);
  found = co_await guest_client::survey_files(*call, path);
}

Task<> Snapshots::backfill(SnapshotId id) {
  const auto held = in_use_.hold(id);
  const Semaphore::Permit changing = co_await held->acquire();
  if (!to_backfill_.contains(id)) co_return;
  const fs::path folder = folder_of(id);
  try {
    co_await heavy([&] {
      if (!fs::exists(folder / SnapshotFolder::kManifest) || !archive_->needs(id)) return;
      const SnapshotFolder snapshot{folder};
      snapshot.verify();
      archive_->upload(id, snapshot);
      write_file(folder / kArchivedMark, "");
    });
    to_backfill_.erase(id);
  } catch (const Error& error) {
    log::warn("cannot copy ", id, " to the blob store: ", error.what());
    if (is_damage(error)) to_backfill_.erase(id);
  }
}

Task<> Snapshots::collect_on_node(Wanted wanted) {
  const auto present = co_await offload([this] { return snapshots_in(folder_); });
  const std::set<SnapshotId> kept = co_await wanted();
  for (const SnapshotId& id : present) {
    bool is_spare = !kept.contains(id);
    if (!is_spare && to_backfill_.contains(id)) co_await backfill(id);
    if (!is_spare && archive_ && archive_->encrypts() && fs::exists(folder_of(id) / kArchivedMark))
      is_spare = co_await offload([&] { return archive_->holds(id); });
    if (!is_spare) continue;
    const auto held = in_use_.hold(id);
    if (held.use_count() > 1) continue;
    const Semaphore::Permit changing = co_await held->acquire();
    co_await discard(id);
  }
  co_await offload([this] { core_.pins.collect(); });
}

Task<bool> Snapshots::collect_in_archive(Wanted wanted) {
  if (!archive_) co_return true;
  const auto present = co_await offload([this] { return archive_->list(); });
  const std::set<SnapshotId> kept = co_await wanted();
  co_return co_await offload([&] {
    for (const SnapshotId& id : present) {
      if (!kept.contains(id)) archive_->remove(id);
    }
    return archive_->sweep(now());
  });
}

}  // namespace space::node
