#pragma once

#include "node/machines/sandbox_dir.hpp"

namespace space::node {

// A sandbox's disk and memory as they were in its last snapshot, kept as hard links in its folder.
// The next snapshot is compared with them, even if the last one has been deleted since. A missing
// baseline costs only time. Every method blocks.
class Baseline {
 public:
  explicit Baseline(const SandboxDir& dir) : folder_(dir.folder) {}

  fs::path disk() const { return folder_ / "baseline.disk"; }
  fs::path memory() const { return folder_ / "baseline.memory"; }
  // Returns true for the files that are still of use when the sandbox has stopped.
  bool outlives_machine(const fs::path& file) const {
    return file.native().starts_with(disk().native());
  }

  void set_disk(const fs::path& file) const;

  // An engine that saves diffs tracks which pages differ from some file, and starts afresh at each
  // save. This records that file. An empty path stands for zeros, as at boot.
  void track_memory_from(const fs::path& file) const;
  // Returns whether the engine's next diff applies to `memory()`. From now on it does not, until
  // the next call of `track_memory_from`. So a save that fails is followed by a full one.
  bool stop_tracking_memory() const { return fs::remove(folder_ / "baseline.tracked"); }

  // Gives up the parts of the baseline that the sandbox has since overwritten or deleted, if that
  // frees much space. It may run while the sandbox does anything else.
  void shrink(const fs::path& current_disk, const fs::path& scratch) const;

 private:
  fs::path folder_;
};

}  // namespace space::node
