#include "node/storage/snapshot_transfer.hpp"

#include "base/defer.hpp"
#include "node/storage/baseline.hpp"
#include "node/storage/relatives.hpp"

namespace space::node {
namespace {

std::string entry_of(const SnapshotId& id) { return cat("snapshots/", id); }

std::vector<LocalFile> files_of(const SnapshotId& id, const SnapshotFolder& snapshot,
                                const Artifacts& artifacts) {
  // A snapshot whose organisation is unknown shares its chunks with no other.
  const std::string scope = snapshot.manifest().org ? snapshot.manifest().org->str() : id.str();
  std::vector<LocalFile> files;
  for (const Part& part : snapshot.manifest().parts) {
    if (!part.is_pin) files.push_back({part.name, snapshot.path() / part.name, scope});
  }
  for (const ObjectStore::Lease& shared : artifacts.leases) {
    const bool is_ours = shared.id().kind == ObjectKind::pins;
    files.push_back({shared.id().text(), shared.path(), is_ours ? "" : scope});
  }
  return files;
}

// The manifest comes last, and the engine reads the other files as an unprivileged user.
void finish_download(const fs::path& folder, const Manifest& manifest, const std::string& text) {
  for (const Part& part : manifest.parts) {
    if (!part.is_pin) fs::permissions(folder / part.name, fs::perms{0444});
  }
  replace_file(folder / SnapshotFolder::kManifest, text);
}

}  // namespace

Task<> SnapshotTransfer::upload(SnapshotId id, SnapshotFolder snapshot) {
  const Artifacts artifacts =
      co_await core_.artifacts.lease(snapshot.manifest().origin, snapshot.path());
  const Semaphore::Permit turn = co_await uploads_.acquire();
  co_await offload([&] {
    remote_.upload(entry_of(id), snapshot.manifest().text(), files_of(id, snapshot, artifacts));
  });
}

Task<bool> SnapshotTransfer::back_up(SnapshotId id, SnapshotFolder snapshot) {
  using enum RemoteStore::State;
  const std::string entry = entry_of(id);
  bool has_lossy_copy = false;
  const auto state = co_await offload([&] {
    has_lossy_copy = snapshot.has_memory_diffs() && !remote_.is_complete(entry);
    return remote_.state_of(entry);
  });
  if (state == unreadable) co_return false;
  if (state == whole && !has_lossy_copy) co_return true;
  const Artifacts artifacts =
      co_await core_.artifacts.lease(snapshot.manifest().origin, snapshot.path());
  co_return co_await offload([&] {
    snapshot.verify();
    const fs::path scratch = core_.objects.scratch() / new_uuid();
    std::error_code ignored;
    const Defer cleanup{[&] { fs::remove_all(scratch, ignored); }};
    const SnapshotFolder source =
        snapshot.has_memory_diffs() ? snapshot.flatten(scratch) : snapshot;
    const std::vector<LocalFile> files = files_of(id, source, artifacts);
    if (!has_lossy_copy) return remote_.back_up(entry, source.manifest().text(), files);
    remote_.upload(entry, source.manifest().text(), files);
    return true;
  });
}

Task<> SnapshotTransfer::download(SnapshotId id, fs::path folder, Reuse reuse) {
  const Semaphore::Permit turn = co_await downloads_.acquire();
  const std::string name = entry_of(id);
  const std::optional<RemoteEntry> entry = co_await offload([&] {
    make_folder(folder, 0700);
    std::optional<RemoteEntry> found = remote_.find(name);
    if (!found && !remote_.legacy().has(name))
      throw Error(Code::failed_precondition, name, " is missing from the blob store");
    return found;
  });
  Task<> downloading =
      entry ? download_entry(*entry, folder, reuse) : download_legacy(name, folder);
  co_await std::move(downloading);
}

Task<> SnapshotTransfer::download_entry(const RemoteEntry& entry, const fs::path& folder,
                                        Reuse reuse) {
  const Manifest manifest = Manifest::parse(entry.metadata);
  const auto fetch = [&](ObjectId id, fs::path target) {
    return offload([&, id = std::move(id), target = std::move(target)] {
      const RemoteFile& file = entry.file(id.text());
      const std::vector<fs::path> others = list_folder(core_.settings.data_dir, name_of(id.kind));
      remote_.download(entry, file, target, closest_relatives(file.index.head.lineage, others));
    });
  };
  const Artifacts artifacts = co_await core_.artifacts.lease(manifest.origin, folder, fetch);
  co_await offload([&] {
    const auto disks = reuse == Reuse::nothing ? std::vector<fs::path>{} : related_disks(entry);
    for (const Part& part : manifest.parts) {
      if (part.is_pin) continue;
      std::vector<fs::path> relatives = disks;
      for (fs::path& relative : relatives) {
        if (part.holds_memory()) relative.replace_filename(part.name);
      }
      remote_.download(entry, entry.file(part.name), folder / part.name, relatives);
    }
    finish_download(folder, manifest, entry.metadata);
  });
}

std::vector<fs::path> SnapshotTransfer::related_disks(const RemoteEntry& entry) const {
  std::vector<fs::path> disks;
  for (const fs::path& folder : list_folder(core_.settings.data_dir, "snapshots"))
    disks.push_back(folder / SnapshotFolder::kDisk);
  for (const SandboxId& id : core_.table.residents())
    disks.push_back(Baseline{core_.table.dir_of(id)}.disk());
  return closest_relatives(entry.file(SnapshotFolder::kDisk).index.head.lineage, disks);
}

Task<> SnapshotTransfer::download_legacy(const std::string& item, const fs::path& folder) {
  LegacyStore& legacy = remote_.legacy();
  const LegacyStore::Snapshot stored = co_await offload([&] { return legacy.read_snapshot(item); });
  const Manifest manifest = Manifest::parse(stored.manifest);
  // The list of files is not authenticated, so check it against the manifest, which is.
  std::map<std::string, std::string> files;
  for (size_t i = 0; i < manifest.parts.size(); ++i) {
    const Part& part = manifest.parts[i];
    if (i >= stored.files.size() || !stored.files[i].starts_with(part.object + '_'))
      throw damaged(item + ".uses in the blob store has changed");
    files[part.name.starts_with("kit.") ? part.object : part.name] = stored.files[i];
  }
  const auto fetch = [&](const ObjectId& id, fs::path target) {
    const std::string file = files[id == manifest.origin.image.object() ? "image" : id.name];
    return offload(
        [&legacy, file, target = std::move(target)] { legacy.fetch_snapshot_file(file, target); });
  };
  const Artifacts artifacts = co_await core_.artifacts.lease(manifest.origin, folder, fetch);
  co_await offload([&] {
    for (const Part& part : manifest.parts) {
      if (!part.is_pin) legacy.fetch_snapshot_file(files[part.name], folder / part.name);
    }
    finish_download(folder, manifest, stored.manifest);
  });
}

}  // namespace space::node
