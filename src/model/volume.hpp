#pragma once

#include <optional>
#include <vector>

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

// A disk that outlives sandboxes: for one that writes, or for many that read.
struct Volume {
  VolumeId id;
  OrgId org_id;
  std::optional<std::string> name;
  int64_t size_gib = 0;
  int64_t generation = 0;         // Counts the times that it was given to a writer.
  int64_t stored_generation = 0;  // Of the copy in the blob store, if there is one.
  bool written_by_vm = false;     // Then the host must never mount it.
  Time created_at;
  Location node_id;  // That has its latest state.
};
BOOST_DESCRIBE_STRUCT(Volume, (),
                      (id, org_id, name, size_gib, generation, stored_generation, written_by_vm,
                       created_at, node_id))

struct VolumeMount {
  VolumeId volume_id;
  std::string path;
  bool read_only = false;
  std::optional<int64_t> new_size_gib;  // In a request, this stands in for the id.
};
BOOST_DESCRIBE_STRUCT(VolumeMount, (), (volume_id, path, read_only, new_size_gib))

struct VolumeUser {
  VolumeId volume_id;
  SandboxId sandbox_id;
  std::string path;
  bool read_only = false;
};
BOOST_DESCRIBE_STRUCT(VolumeUser, (), (volume_id, sandbox_id, path, read_only))

// Each throws an error that names the field.
void validate(const Volume& volume);
void validate(const std::vector<VolumeMount>& mounts);

}  // namespace space
