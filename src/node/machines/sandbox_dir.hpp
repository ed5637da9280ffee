#pragma once

#include "base/json_file.hpp"
#include "node/machines/machine_config.hpp"
#include "node/storage/cow_fs.hpp"
#include "runtime/host/cgroup.hpp"

namespace space::node {

// A sandbox's folder and cgroup on this node. Both are named after the sandbox's id, so that a
// server can find them after a crash.
struct SandboxDir {
  fs::path folder;
  runtime::Cgroup cgroup;

  static SandboxDir of(const fs::path& data_dir, const runtime::Cgroup& parent,
                       const std::string& id) {
    return {locate(data_dir, "sandboxes", id), parent.child(id)};
  }

  fs::path disk() const { return folder / "disk.ext4"; }
  fs::path origin() const { return folder / "origin.json"; }
  // The files that a stopped sandbox needs. Only version 0.1 put a link to the image here.
  std::vector<fs::path> persistent_files() const { return {disk(), origin(), folder / "image"}; }
  // fsyncs the persistent files and their folders, so that they survive a power cut. Blocks.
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
  // What a later server needs to adopt the machine. It is written once the guest has started.
  fs::path record() const { return folder / "machine.json"; }
  // Marks a guest that only tests an engine. It belongs to no user, and runs without a lease.
  fs::path probe_mark() const { return folder / "trial"; }
  // Marks a machine that is parked for a pool, and contains the machine's fingerprint.
  fs::path pooled_mark() const { return folder / "pooled"; }
  // Returns false if the mark cannot be read, so that a failed disk does not stop the watchdog.
  static bool is_marked(const fs::path& mark) { return ::access(mark.c_str(), F_OK) == 0; }
  // If this file exists, it says why the frozen guest could not be restored from a snapshot.
  fs::path snapshot_obstacle() const { return folder / "obstacle"; }
};

}  // namespace space::node
