#pragma once

#include <functional>
#include <vector>

#include "model/volume.hpp"
#include "node/storage/archive.hpp"
#include "node/storage/in_use.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// Volumes as files on this node, with a copy in the archive if there is one.
class VolumeFiles {
 public:
  VolumeFiles(fs::path folder, Archive* archive);

  // Formats or fetches it, if it is not here.
  Task<runtime::Drive> provide(Volume volume, VolumeMount mount);

  bool has_archive() const { return archive_ != nullptr; }
  // For a volume that has been on other nodes since it was last here.
  Task<> drop(VolumeId id);

  // Sends its present generation to the archive, unless `is_unchanged` denies that once it has been
  // copied.
  Task<bool> store(Volume volume, std::function<Task<bool>()> is_unchanged);
  // Those of `volumes` that are on record as stored, but which the archive needs: it has lost them,
  // or has them from before its key.
  Task<std::vector<Volume>> to_store_again(std::vector<Volume> volumes);
  // Removes all but what `wanted`, asked after the rest has been listed, names.
  Task<> collect(std::function<Task<std::vector<Volume>>()> wanted, bool in_archive_too);

 private:
  fs::path file_of(const VolumeId& id) const { return folder_ / cat(id, ".ext4"); }

  fs::path folder_;
  Archive* archive_;
  InUse<VolumeId> in_use_;
};

}  // namespace space::node
