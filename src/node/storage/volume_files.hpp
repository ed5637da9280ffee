#pragma once

#include <functional>
#include <vector>

#include "model/volume.hpp"
#include "node/storage/archive.hpp"
#include "node/storage/in_use.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// Keeps each volume as an ext4 file on this node, with a copy in the blob store if there is one.
class VolumeFiles {
 public:
  VolumeFiles(fs::path folder, Archive* archive);

  // Returns the drive to attach. If the node lacks the volume's file, formats or downloads it
  // first.
  Task<runtime::Drive> provide(Volume volume, VolumeMount mount);

  bool has_archive() const { return archive_ != nullptr; }
  // Deletes the node's copy of a volume, which is out of date because another node has used it.
  Task<> drop(VolumeId id);

  // Copies the volume, and uploads the copy as its current generation. Returns false, without
  // uploading, if the node lacks the volume or if `is_unchanged` returns false after the copy.
  Task<bool> store(Volume volume, std::function<Task<bool>()> is_unchanged);
  // Returns those of `volumes` that are recorded as stored, but must be uploaded again: the blob
  // store has lost them, or has only an unencrypted copy although a key is set.
  Task<std::vector<Volume>> to_store_again(std::vector<Volume> volumes);
  // Deletes the files of the volumes that `wanted` does not return. With `in_archive_too`, it also
  // deletes each copy in the blob store that is not a wanted volume's `stored_generation`. `wanted`
  // is called after the files have been listed, so that a volume which is added meanwhile is not
  // deleted.
  Task<> collect(std::function<Task<std::vector<Volume>>()> wanted, bool in_archive_too);

 private:
  fs::path file_of(const VolumeId& id) const { return folder_ / cat(id, ".ext4"); }

  fs::path folder_;
  Archive* archive_;
  InUse<VolumeId> in_use_;
};

}  // namespace space::node
