#pragma once

#include "base/json_file.hpp"
#include "node/machines/machine_config.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// Where a sandbox lives on this node. Both are named after it, so they can be found after a crash.
struct SandboxDir {
  fs::path folder;
  runtime::Cgroup cgroup;

  // These outlast a stop. The image is here unless it is a system image that the node has.
  fs::path disk() const { return folder / "disk.ext4"; }
  fs::path image() const { return folder / "image"; }
  fs::path origin() const { return folder / "origin.json"; }
  std::vector<fs::path> persistent_files() const { return {disk(), image(), origin()}; }
  // Makes them outlast a power cut too. Blocks.
  void sync_persistent_files() const {
    for (const fs::path& file : persistent_files()) {
      if (fs::exists(file)) sync_path(file);
    }
    sync_path(folder);
    sync_path(folder.parent_path());
  }

  // Reads origin.json. Throws an error that names the file if it is missing or damaged. Blocks.
  MachineConfig load_config() const {
    if (auto config = load_json_file<MachineConfig>(origin())) return std::move(*config);
    throw Error(Code::failed_precondition, origin(),
                " is missing, so the sandbox's image and engine are unknown: restore that file "
                "from a backup, or delete the sandbox");
  }

  fs::path console() const { return folder / "console"; }
  fs::path record() const { return folder / "machine.json"; }  // Exists once the guest is up.
  fs::path probe_mark() const { return folder / "trial"; }    // It is no one's, and needs no lease.
  fs::path pooled_mark() const { return folder / "pooled"; }  // Holds its fingerprint.
  // Why its guest, as it was when it was frozen, could not be restored from a snapshot.
  fs::path snapshot_obstacle() const { return folder / "obstacle"; }
  fs::path kit(std::string_view name) const { return folder / cat("kit.", name); }

  // A system image lasts as long as its installation. Any other may be collected at any time.
  bool needs_image_copy(const Image& wanted) const {
    return !fs::exists(image()) &&
           (!fs::exists(wanted.file) || fs::path{wanted.file}.extension() != ".erofs");
  }
  fs::path image_file_for(const Image& wanted) const {
    return fs::exists(image()) ? image() : fs::path{wanted.file};
  }
};

}  // namespace space::node
