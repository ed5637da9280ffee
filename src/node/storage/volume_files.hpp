#pragma once

#include <functional>
#include <vector>

#include "model/volume.hpp"
#include "node/storage/object_store.hpp"
#include "node/storage/remote/remote_store.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// Keeps each volume as an ext4 file on this node, with a copy in the blob store if there is one.
class VolumeFiles {
 public:
  // `remote` is null if there is no blob store.
  VolumeFiles(ObjectStore& objects, RemoteStore* remote) : objects_(objects), remote_(remote) {}

  // Returns the name in the blob store of one generation of a volume.
  static std::string entry_of(const Volume& volume, int64_t generation) {
    return cat("volumes/", volume.id, '-', generation);
  }

  // Returns the drive to attach. If the node lacks the volume's file, formats or downloads it
  // first.
  Task<runtime::Drive> provide(Volume volume, VolumeMount mount);

  // Deletes the node's copy of a volume, which is out of date because another node has used it.
  Task<> drop(VolumeId id);

  // Clones the volume, and uploads the clone as its current generation. Returns false, without
  // uploading, if there is no blob store, if the node lacks the volume, or if `is_unchanged`
  // returns false after the cloning.
  Task<bool> store(Volume volume, std::function<Task<bool>()> is_unchanged);

 private:
  ObjectStore::Lease lease(const VolumeId& id) {
    return objects_.lease({ObjectKind::volumes, cat(id, ".ext4")});
  }
  void create(const Volume& volume, const fs::path& file) const;

  ObjectStore& objects_;
  RemoteStore* remote_;
};

}  // namespace space::node
