#include "node/storage/volume_files.hpp"

#include "base/defer.hpp"
#include "base/free_space.hpp"
#include "node/storage/ext4.hpp"
#include "node/storage/images.hpp"

namespace space::node {

namespace {

// An ext4 label holds only 16 bytes, so use the id's last part, which is random.
std::string label_of(const VolumeId& id) { return id.str().substr(id.str().rfind('-') + 1); }

}  // namespace

void VolumeFiles::create(const Volume& volume, const fs::path& file) const {
  if (volume.generation == 0) {
    require_free_space(file.parent_path());
    format_disk(file, volume.size_gib * 1024, label_of(volume.id));
    sync_path(file);
  } else if (remote_ != nullptr && volume.stored_generation == volume.generation) {
    remote_->download_only_file(entry_of(volume, volume.generation), file);
  } else {
    throw Error(Code::failed_precondition, "volume ", volume.id,
                " is not on this node, and no blob store has its latest state");
  }
  // The engine opens the file as an unprivileged user.
  fs::permissions(file, fs::perms{0644});
}

Task<runtime::Drive> VolumeFiles::provide(Volume volume, VolumeMount mount) {
  const ObjectStore::Lease file = lease(volume.id);
  co_await ObjectStore::provide(file, [&](fs::path draft) {
    return offload([&, draft = std::move(draft)] { create(volume, draft); });
  });
  if (mount.read_only) {
    const Semaphore::Permit changing = co_await file.lock();
    co_await replay_journal(file.path());
  }
  co_return runtime::Drive{file.path(), label_of(volume.id), mount.path, mount.read_only};
}

Task<bool> VolumeFiles::store(Volume volume, std::function<Task<bool>()> is_unchanged) {
  const ObjectStore::Lease file = lease(volume.id);
  Semaphore::Permit changing = co_await file.lock();
  if (remote_ == nullptr || !file.exists()) co_return false;
  const fs::path clone = objects_.scratch() / new_uuid();
  const Defer cleanup{[&] {
    for (const fs::path& path : {clone, ChunkIndex::path_for(clone)}) ::unlink(path.c_str());
  }};
  co_await offload([&] {
    const Fd released = runtime::open_released_disk(file.path());
    clone_file(file.path(), clone);
  });
  changing.reset();
  if (!co_await is_unchanged()) co_return false;
  co_await offload([&] {
    ChunkIndex index = index_file(clone, Hashes::with_digests);
    index.head.witness = entry_of(volume, volume.stored_generation);
    index.save(clone);
    remote_->upload(entry_of(volume, volume.generation), "",
                    {{"disk", clone, volume.org_id.str()}});
  });
  co_return true;
}

Task<> VolumeFiles::drop(VolumeId id) { return ObjectStore::remove(lease(id)); }

}  // namespace space::node
