#include "node/storage/snapshot_store.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"

namespace space::node {
namespace {

Task<> restore_from(NodeCore& core, runtime::Runtime& runtime, BootRequest request,
                    SnapshotFolder snapshot, MachineConfig& origin) {
  origin = snapshot.manifest().origin;
  request.snapshot = std::move(snapshot);
  co_await core.launcher.create(runtime, std::move(request));
}

uint64_t inode_of_folder(const fs::path& path) { return Stamp::of(open_file(path, O_PATH)).inode; }

Task<SnapshotFolder> open_snapshot(const ObjectStore::Lease& snapshot) {
  return offload([&snapshot] { return SnapshotFolder{snapshot.path()}; });
}

}  // namespace

SnapshotStore::SnapshotStore(NodeCore& core, RemoteStore* remote) : core_(core) {
  if (remote != nullptr) transfer_.emplace(core, *remote);
}

Task<SnapshotWriter> SnapshotStore::capture(runtime::Runtime& runtime, SandboxId sandbox,
                                            SnapshotId id) {
  const ObjectStore::Lease snapshot = lease(id);
  const Semaphore::Permit changing = co_await snapshot.lock();
  co_return co_await core_.pauser.save(runtime, std::move(sandbox), snapshot.path());
}

Task<SnapshotSize> SnapshotStore::commit(SnapshotId id, SnapshotWriter writer, OrgId org,
                                         Copies copies) {
  const ObjectStore::Lease snapshot = lease(id);
  const Semaphore::Permit changing = co_await snapshot.lock();
  const Artifacts artifacts =
      co_await core_.artifacts.lease(writer.origin(), writer.sandbox().folder);
  const bool uploads = transfer_ && copies == Copies::node_and_remote;
  Semaphore::Permit turn = co_await disk_work_.acquire();
  const SnapshotSize size = co_await offload([&] {
    return writer.commit(
        {org, copies == Copies::node_only, uploads ? Hashes::with_digests : Hashes::checksums});
  });
  turn.reset();
  fault_point("snapshot.sealed");
  if (!uploads) co_return size;
  const SnapshotFolder folder = co_await open_snapshot(snapshot);
  co_await transfer_->upload(id, folder);
  co_await offload([&] { writer.refresh_baseline(); });
  co_return size;
}

Task<> SnapshotStore::discard(SnapshotId id) { return ObjectStore::remove(lease(id)); }

Task<bool> SnapshotStore::back_up(ObjectStore::Lease snapshot) {
  const Semaphore::Permit reading = co_await snapshot.lock();
  if (!transfer_ || !fs::exists(snapshot.path() / SnapshotFolder::kManifest)) co_return false;
  const SnapshotFolder folder = co_await open_snapshot(snapshot);
  if (folder.manifest().stays_on_node) co_return false;
  co_return co_await transfer_->back_up(SnapshotId::parse(snapshot.id().name), folder);
}

Task<> SnapshotStore::download(const SnapshotId& id, fs::path folder,
                               SnapshotTransfer::Reuse reuse) {
  if (!transfer_)
    throw Error(Code::failed_precondition,
                "the snapshot is not on this node: if it is in a blob store, name that in "
                "--blob-store");
  co_await transfer_->download(id, std::move(folder), reuse);
}

Task<> SnapshotStore::with(SnapshotId id, Work work) {
  using enum SnapshotTransfer::Reuse;
  const ObjectStore::Lease snapshot = lease(id);
  co_await ObjectStore::provide(
      snapshot, [&](fs::path draft) { return download(id, std::move(draft), local_chunks); });
  bool stays_on_node = false;
  const uint64_t inode = inode_of_folder(snapshot.path());
  try {
    const SnapshotFolder folder = co_await open_snapshot(snapshot);
    stays_on_node = folder.manifest().stays_on_node;
    co_return co_await work(folder);
  } catch (const Error& error) {
    if (!is_damage(error) || !transfer_ || stays_on_node) throw;
    log::warn(id, " will be fetched again, since ", error.what());
  }
  // A concurrent restore may have replaced the folder already. Nothing local is reused, since its
  // relatives may share the very blocks that are damaged.
  co_await ObjectStore::repair(
      snapshot, [inode](const fs::path& path) { return inode_of_folder(path) == inode; },
      [&](fs::path draft) { return download(id, std::move(draft), nothing); });
  const SnapshotFolder folder = co_await open_snapshot(snapshot);
  co_await work(folder);
}

Task<> SnapshotStore::check(runtime::Runtime& runtime, SnapshotId id) {
  return with(std::move(id), [this, &runtime](SnapshotFolder snapshot) {
    return check_files(runtime, std::move(snapshot));
  });
}

Task<> SnapshotStore::check_files(runtime::Runtime& runtime, SnapshotFolder snapshot) {
  require_compatible(snapshot.manifest().origin, runtime);
  const Artifacts artifacts =
      co_await core_.artifacts.lease(snapshot.manifest().origin, snapshot.path());
  const Semaphore::Permit turn = co_await disk_work_.acquire();
  co_await offload([&] {
    snapshot.verify();
    artifacts.verify_image();
  });
}

Task<MachineConfig> SnapshotStore::restore(runtime::Runtime& runtime, SnapshotId id,
                                           BootRequest request) {
  MachineConfig origin;
  co_await with(id, [&](SnapshotFolder snapshot) {
    return restore_from(core_, runtime, request, std::move(snapshot), origin);
  });
  co_return origin;
}

Task<> SnapshotStore::unpack(SnapshotId id, SandboxId sandbox) {
  return with(std::move(id), [this, sandbox = std::move(sandbox)](SnapshotFolder snapshot) {
    return core_.launcher.unpack(sandbox, std::move(snapshot));
  });
}

}  // namespace space::node
