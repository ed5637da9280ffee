// A machine at one instant, as a folder that holds all it needs: its devices, memory and disk, and
// links to its engine, kernel and image. Every call blocks.
#pragma once

#include "node/machines/sandbox_dir.hpp"
#include "node/storage/pins.hpp"

namespace space::node {

// One file of a snapshot.
struct Part {
  std::string name;
  int64_t size = 0;
  std::string checksum;  // An image has none here.
  std::string object;    // Names its content wherever it goes, and in whichever snapshot.
  bool is_pin = false;

  // Of the guest's memory, or of the engine's.
  bool holds_memory() const { return !is_pin && !name.starts_with("disk."); }
};
BOOST_DESCRIBE_STRUCT(Part, (), (name, size, checksum, object, is_pin))

struct Manifest {
  int format = 2;
  MachineConfig origin;
  std::string agent_secret;
  std::vector<Part> parts;

  // As JSON that carries its own checksum.
  std::string text() const;
  static Manifest parse(std::string_view text);
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (format, origin, agent_secret, parts))

Error damaged(std::string_view problem);
bool is_damage(const Error& error);

// One that is finished, and so never changes.
class SnapshotFolder {
 public:
  static constexpr const char* kManifest = "snapshot.json";
  static constexpr const char* kImage = "image";

  explicit SnapshotFolder(fs::path path);

  const fs::path& path() const { return path_; }
  const Manifest& manifest() const { return manifest_; }

  // Each throws, naming the file, if one is not as it was written. Pins are large and shared, so
  // theirs are checked only once something has gone wrong.
  void verify() const;
  void verify_disk() const;
  void verify_pins(Pins& pins) const;

  // Gives a site a copy of the disk, and what else a boot needs.
  void unpack_disk(const SandboxDir& dir) const;
  // And then what a restore needs.
  runtime::SnapshotFiles unpack_machine(const SandboxDir& dir, const runtime::Traits& traits) const;

 private:
  void verify(const Part& part, bool content) const;

  fs::path path_;
  Manifest manifest_;
};

// A snapshot in the making. The engine and `copy_disk` fill it while the machine is paused; the
// slow work of `seal` can wait until it runs again.
//
// Where the engine saves diffs, memory is a stack of layers, and a snapshot links to those below
// its own. The site lists the layers that the engine's next diff will lie on.
class Draft {
 public:
  enum class Use : uint8_t {
    lasting,
    shared,  // By many machines on this node, at once. It has one layer, and does not pin its
             // image.
  };

  Draft(fs::path folder, SandboxDir dir, const runtime::Traits& traits, std::string agent_secret);

  // For a machine that has just booted, all of whose memory is in its first diff.
  static void begin_layers(const SandboxDir& dir);

  const fs::path& folder() const { return folder_; }
  const MachineConfig& origin() const { return manifest_.origin; }
  runtime::SnapshotKind kind() const { return kind_; }
  void copy_disk() const;
  // Checksums and syncs it. Returns how many bytes it has added to the node's disk.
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
