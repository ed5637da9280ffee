#pragma once

#include <optional>
#include <vector>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

// A disk that outlives sandboxes. Either one sandbox mounts it for writing, or any number mount it
// read-only.
struct Volume {
  VolumeId id;
  OrgId org_id;
  std::optional<std::string> name;
  int64_t size_gib = 0;
  int64_t generation = 0;         // Incremented each time that the volume is mounted for writing.
  int64_t stored_generation = 0;  // The generation of the copy in the blob store, if there is one.
  // If set, the host must never mount the volume, because a VM could have crafted its file system.
  bool written_by_vm = false;
  Time created_at;
  Location node_id;  // The node that has the volume's latest content.
};
BOOST_DESCRIBE_STRUCT(Volume, (),
                      (id, org_id, name, size_gib, generation, stored_generation, written_by_vm,
                       created_at, node_id))

struct VolumeMount {
  VolumeId volume_id;
  std::string path;
  bool read_only = false;
  // In a create request, asks for a new volume of this size in place of `volume_id`.
  std::optional<int64_t> new_size_gib;
};
BOOST_DESCRIBE_STRUCT(VolumeMount, (), (volume_id, path, read_only, new_size_gib))

// Records that a sandbox mounts a volume.
struct VolumeUser {
  VolumeId volume_id;
  SandboxId sandbox_id;
  std::string path;
  bool read_only = false;
};
BOOST_DESCRIBE_STRUCT(VolumeUser, (), (volume_id, sandbox_id, path, read_only))

// Each throws an error that names the invalid field.
void validate(const Volume& volume);
void validate(const std::vector<VolumeMount>& mounts);

}  // namespace space
