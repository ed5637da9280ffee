// An engine's mounts exist only in a namespace of its own, which its processes keep alive. The host
// never sees them, and they go with the last process, even if the server is long dead.
#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

namespace space::runtime {

// Runs `work` on a new thread in a new mount namespace, and waits. The thread is then thrown away,
// so `work` may change its root and its other namespaces too. What it spawns inherits them.
void in_private_mounts(const std::function<void()>& work);

// Likewise, but in the namespace of a running engine, with its root as the current folder.
void in_mounts_of(pid_t engine, const std::function<void()>& work);

enum class Access : uint8_t { read_only, read_write };

// A file or folder, held so that it can be mounted elsewhere even after its path has been covered.
class Binding {
 public:
  Binding(const fs::path& source, Access access);
  void attach(const fs::path& target) const;  // Makes the target if need be.

 private:
  Fd tree_;
};

using Bindings = std::vector<std::pair<fs::path, Binding>>;  // Each with its target.

// A character device at `target` with the same number as the host's `device`, for `owner` alone.
void copy_device(const fs::path& device, const fs::path& target, uid_t owner);
// Makes `root`, a mount point, the only file system that this thread can see.
void pivot_into(const fs::path& root);

// Opens a disk that no loop device writes to. One outlives its engine by a moment, so this waits.
Fd open_released_disk(const fs::path& file);

// A file as a block device, which goes away once it is neither held nor mounted.
class LoopDevice {
 public:
  LoopDevice(const fs::path& file, Access access);
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Fd device_;
};

}  // namespace space::runtime
