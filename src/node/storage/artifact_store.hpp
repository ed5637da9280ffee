#pragma once

#include <mutex>

#include "node/machines/machine_config.hpp"

namespace space::node {

// The shared files that one machine runs from. They stay on the node while this object exists, and
// afterwards for as long as a sandbox or a snapshot has a configuration that names them.
struct Artifacts {
  runtime::EngineFiles engine_files;
  fs::path image;
  std::vector<ObjectStore::Lease> leases;  // The image's comes first.

  // Throws if the image has been written to, and no longer matches its index. Blocks.
  void verify_image() const;
};

// Returns the objects that a machine of this configuration runs from.
std::vector<ObjectId> artifacts_of(const MachineConfig& config);

// Keeps the node's own copies of engines, kernels and system images, which are called pins. An
// upgrade of the system folder therefore does not affect a sandbox or a snapshot.
class ArtifactStore {
 public:
  // Downloads an object to the given path.
  using Fetch = std::function<Task<>(ObjectId, fs::path)>;

  explicit ArtifactStore(ObjectStore& objects) : objects_(objects) {}

  // Pins the engine's files as they are installed now. Returns the name of each one's pin.
  Task<std::map<std::string, std::string>> pin_engine(const runtime::Runtime& runtime);

  // Returns the files for a machine. One that the store lacks is taken from the system folder, or
  // from `folder`, where version 0.1 kept links to them, or else from `fetch`. If `fetch` is given,
  // a damaged file is replaced too. Throws an error for which `is_damage` holds if none has it.
  Task<Artifacts> lease(MachineConfig config, fs::path folder, Fetch fetch = {});

  // Reads the engine's files, and throws if one is damaged. It is removed, so that it is pinned or
  // fetched again when it is next needed.
  Task<> verify_engine(MachineConfig config);

 private:
  Task<ObjectStore::Lease> provide(ObjectId id, std::vector<fs::path> sources, const Fetch& fetch);
  std::string checksum_once(const fs::path& file);

  ObjectStore& objects_;
  // The pin of each installed file. Every boot needs it, so it is never collected.
  std::map<fs::path, ObjectStore::Lease> installed_;
  std::mutex checksums_mutex_;
  // A cache, keyed by a file's path, inode, size and modification time.
  std::map<std::string, std::string> checksums_;
};

}  // namespace space::node
