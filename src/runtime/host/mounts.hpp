// Helpers that build an engine's view of the file system. An engine's mounts exist only in its own
// mount namespace, which its processes keep alive. The host never sees them, and they disappear
// with the engine's last process, even if no server is running.
#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

namespace space::runtime {

// Runs `work` on a new thread in a new mount namespace, and waits for it. The thread then exits, so
// `work` may also change its root and its other namespaces. Processes that it spawns inherit them.
void in_private_mounts(const std::function<void()>& work);

// Runs `work` on a new thread in the mount namespace of a running engine, and waits for it. The
// thread's current folder is the engine's root.
void in_mounts_of(pid_t engine, const std::function<void()>& work);
// The same in two steps. The descriptor keeps the namespace alive, even after the engine has ended.
Fd open_mounts_of(pid_t engine);
void in_mounts(const Fd& mounts, const std::function<void()>& work);

enum class Access : uint8_t { read_only, read_write };

// A bind mount of a file or folder that is not attached yet. It can be attached later, even after
// another mount has hidden the source's path, or in another mount namespace.
class Binding {
 public:
  Binding(const fs::path& source, Access access);
  // Mounts the source at `target`, which is created if needed.
  void attach(const fs::path& target) const;

 private:
  Fd tree_;
};

// Bind mounts, each paired with the path at which to attach it.
using Bindings = std::vector<std::pair<fs::path, Binding>>;

// Creates a character device at `target` that is the same device as the host's `device`, and that
// only `owner` may open.
void copy_device(const fs::path& device, const fs::path& target, uid_t owner);
// Makes `root`, which must be a mount point, the root folder, and unmounts everything outside it
// from the calling thread's mount namespace.
void pivot_into(const fs::path& root);

// Opens and locks a disk file, after waiting until no loop device is writing to it. A loop device
// can outlive its engine by a moment.
Fd open_released_disk(const fs::path& file);

// Exposes a file as a block device. The kernel removes the device once this object is destroyed and
// the device is no longer mounted.
class LoopDevice {
 public:
  LoopDevice(const fs::path& file, Access access);
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Fd device_;
};

}  // namespace space::runtime
