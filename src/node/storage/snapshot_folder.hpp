// The format of a snapshot on a node's disk. A snapshot is a folder with a machine's device state,
// memory and disk, each with its chunk index. Its manifest names the engine, kernel and image,
// which are objects of their own. Every function here blocks.
#pragma once

#include "node/machines/sandbox_dir.hpp"

namespace space::node {

// One file of a snapshot.
struct Part {
  std::string name;
  int64_t size = 0;
  std::string checksum;
  // Only format 2 has these: the file's name in the blob store, and whether the file is a link to
  // an engine, kernel or image.
  std::string object;
  bool is_pin = false;

  // Returns true if the file holds the state of the guest's or the engine's memory.
  bool holds_memory() const { return !is_pin && !name.starts_with("disk."); }
};
BOOST_DESCRIBE_STRUCT(Part, (), (name, size, checksum, object, is_pin))

// The contents of snapshot.json.
struct Manifest {
  int format = 3;
  MachineConfig origin;
  std::string agent_secret;
  std::vector<Part> parts;
  std::optional<OrgId> org;    // Format 2 does not record it, and a base snapshot has none.
  bool stays_on_node = false;  // It is never uploaded to the blob store.

  // Returns the manifest as JSON that includes its own checksum, which `parse` verifies.
  std::string text() const;
  static Manifest parse(std::string_view text);
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (format, origin, agent_secret, parts, org, stays_on_node))

// Returns the error for a snapshot whose files are missing or corrupt. See `is_damage`.
Error damaged(std::string_view problem);

// A finished snapshot, which never changes.
class SnapshotFolder {
 public:
  static constexpr const char* kManifest = "snapshot.json";
  static constexpr const char* kDisk = "disk.ext4";

  explicit SnapshotFolder(fs::path path);

  const fs::path& path() const { return path_; }
  const Manifest& manifest() const { return manifest_; }

  // Each of these throws an error that names the file if a file is missing or has changed. The
  // memory is read unless the host still has it cached, as a restore reads it anyway. The disk is
  // read only if it has been written to or copied since it was saved.
  void verify() const;
  void verify_disk() const;

  // Gives the sandbox a clone of the snapshot's disk, and the snapshot's configuration.
  void unpack_disk(const SandboxDir& dir) const;
  // Returns the paths for the engine to load. Call `unpack_disk` first.
  runtime::SnapshotFiles unpack_memory(const SandboxDir& dir, const runtime::Traits& traits) const;

  // Returns true for a snapshot of format 2 whose memory is a stack of diffs. In those, a page of
  // zeros means something other than a hole, and the blob store does not keep the two apart.
  bool has_memory_diffs() const { return fs::exists(path_ / "memory.1"); }
  // Creates `folder` as the same snapshot with its memory in one file.
  SnapshotFolder flatten(const fs::path& folder) const;

 private:
  void verify(const Part& part) const;
  fs::path merge_memory_layers(const fs::path& merged) const;

  fs::path path_;
  Manifest manifest_;
};

}  // namespace space::node
