// The format of a snapshot on a node's disk. A snapshot is a self-contained folder with a machine's
// device state, memory and disk, and hard links to its engine, kernel and image. Every function
// here blocks.
#pragma once

#include "node/machines/sandbox_dir.hpp"
#include "node/storage/pins.hpp"

namespace space::node {

// One file of a snapshot.
struct Part {
  std::string name;
  int64_t size = 0;
  std::string checksum;  // Empty if this part is the image.
  // Identifies the file's content, in the blob store and in every snapshot that shares the file.
  std::string object;
  // The file is an engine, kernel or image that is shared through Pins.
  bool is_pin = false;

  // Returns true if the file holds the state of the guest's or the engine's memory.
  bool holds_memory() const { return !is_pin && !name.starts_with("disk."); }
};
BOOST_DESCRIBE_STRUCT(Part, (), (name, size, checksum, object, is_pin))

// The contents of snapshot.json.
struct Manifest {
  int format = 2;
  MachineConfig origin;
  std::string agent_secret;
  std::vector<Part> parts;

  // Returns the manifest as JSON that includes its own checksum, which `parse` verifies.
  std::string text() const;
  static Manifest parse(std::string_view text);
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (format, origin, agent_secret, parts))

// These create and recognise the error for a snapshot whose files are missing or corrupt.
Error damaged(std::string_view problem);
bool is_damage(const Error& error);

// A finished snapshot, which never changes.
class SnapshotFolder {
 public:
  static constexpr const char* kManifest = "snapshot.json";
  static constexpr const char* kImage = "image";

  explicit SnapshotFolder(fs::path path);

  const fs::path& path() const { return path_; }
  const Manifest& manifest() const { return manifest_; }

  // Each of these throws an error that names the file if a file is missing or has changed. Pins are
  // large and shared, so `verify` checks only their size. `verify_pins` checks their content too,
  // except the image's, and is called only after a restore has failed.
  void verify() const;
  void verify_disk() const;
  void verify_pins(Pins& pins) const;

  // Copies the snapshot's disk into `dir`, with the other files that a cold boot needs.
  void unpack_disk(const SandboxDir& dir) const;
  // Adds the files that a restore needs to `dir`, and returns the paths for the engine to load.
  // Call `unpack_disk` first.
  runtime::SnapshotFiles unpack_machine(const SandboxDir& dir, const runtime::Traits& traits) const;

 private:
  void verify(const Part& part, bool content) const;

  fs::path path_;
  Manifest manifest_;
};

// A snapshot that is being written. The engine and `copy_disk` fill it while the machine is paused.
// The slow work in `seal` can be done after the machine has resumed.
//
// If the engine saves only the pages that have changed, the memory is a stack of layers, and a
// snapshot has hard links to the layers below its own. layers.json in the sandbox's folder lists
// the layers that the engine's next diff applies to.
class Draft {
 public:
  enum class Use : uint8_t {
    // The snapshot is self-contained, and can be uploaded to the blob store.
    lasting,
    // The snapshot stays on this node, where many machines restore it at once. Its memory is merged
    // into one layer, and it does not pin an installed system image.
    shared,
  };

  Draft(fs::path folder, SandboxDir dir, const runtime::Traits& traits, std::string agent_secret);

  // Writes an empty list of layers for a machine that is booting, whose first diff will contain all
  // of its memory.
  static void begin_layers(const SandboxDir& dir);

  const fs::path& folder() const { return folder_; }
  const MachineConfig& origin() const { return manifest_.origin; }
  runtime::SnapshotKind kind() const { return kind_; }
  void copy_disk() const;
  // Finishes the snapshot: computes checksums, fsyncs the files and writes the manifest. Returns
  // the number of bytes that the snapshot has added to the node's disk.
  int64_t seal(Use use, Pins& pins);

 private:
  void stack_memory(Use use);
  void add_pins(Use use, Pins& pins);

  fs::path folder_;
  SandboxDir dir_;
  bool has_layers_;
  runtime::SnapshotKind kind_ = runtime::SnapshotKind::full;
  Manifest manifest_;
};

}  // namespace space::node
