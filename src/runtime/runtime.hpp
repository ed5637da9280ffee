#pragma once

#include "model/sandbox.hpp"
#include "runtime/boot_files.hpp"
#include "runtime/host/cgroup.hpp"
#include "runtime/host/engine_process.hpp"
#include "runtime/host/mounts.hpp"
#include "runtime/host/sandbox_netns.hpp"

namespace space::runtime {

// The operator's limits on the disk and network rates of each VM. 0 means no limit.
struct Throttle {
  // After being idle, a disk may use this much time's worth of its rate in one burst.
  static constexpr Duration kDiskBurst = 30s;

  int64_t disk_iops = 1000;
  int64_t disk_mib_per_second = 100;
  int64_t network_mib_per_second = 1000;  // In each direction. Only Firecracker applies it.
};

// A diff snapshot holds only the memory that has changed since the boot, the restore or the
// previous save, as a sparse file.
enum class SnapshotKind : uint8_t { full, diff };

// The files that an engine runs from, such as its executable and the guest kernel, by name. A
// snapshot keeps the versions that it was taken with, so that it can be restored after an upgrade.
using EngineFiles = std::map<std::string, fs::path>;

struct SnapshotFiles {
  static constexpr const char* kMemory = "memory";

  fs::path folder;  // The folder that Runtime::save wrote.
  fs::path memory;  // A VM's complete memory file, with all diffs applied.
};

// A volume that is attached to a machine, and its backing file on this node.
struct Drive {
  std::string file;
  std::string label;
  std::string path;  // The mount point in the guest.
  bool read_only = false;

  Access access() const { return read_only ? Access::read_only : Access::read_write; }
  static std::string name(size_t index) { return cat("volume", index); }
};
BOOST_DESCRIBE_STRUCT(Drive, (), (file, label, path, read_only))

// Everything that the node has prepared for launching one machine.
struct LaunchPlan {
  SandboxId id;
  Size size;
  EngineFiles engine_files;
  fs::path image;  // A read-only EROFS image, shared between sandboxes.
  fs::path disk;   // The sandbox's own writable ext4 disk.
  const SandboxNetns& link;
  const Cgroup& cgroup;
  const CgroupEntrance& cgroup_entrance;
  // The descriptor that receives the output of the engine and of the guest's kernel.
  int console = -1;
  Throttle throttle;
  // If set, the engine restores this snapshot instead of booting. See Runtime::restore.
  std::optional<SnapshotFiles> snapshot;
  std::vector<Drive> drives;
  bool runs_containers = false;
};

enum class Isolation : uint8_t { kvm, user_space_kernel, none };

// The fixed properties of an engine.
struct Traits {
  Engine engine = Engine::gvisor;
  std::string title;
  Isolation isolation = Isolation::none;
  NetDevice link = NetDevice::tap;
  bool saves_diffs = false;
  // The guest calibrates its timer against the host's clock while it boots. If it is starved of CPU
  // time just then, it hangs or all its sleeps have the wrong length, so it must not boot at
  // background priority.
  bool boots_in_real_time = false;
  // If the host mounts the guest's root: where `mount_layers` has put it, in the engine's mount
  // namespace.
  fs::path layers_on_host;
  int64_t max_vcpu = 255;  // The most that x86 can address without x2APIC.

  // Unlike gVisor, a VM has a kernel that caches disk writes, has a clock that stops during a
  // pause, and is slow to boot.
  bool is_vm() const { return link == NetDevice::tap; }
};

// The interface to one engine that runs guests: Firecracker, QEMU or gVisor. An implementation
// keeps no state about a machine in the server's memory, and leaves nothing on the host except
// processes in the machine's cgroup. So the node kills machines, and adopts them after a restart,
// in the same way for every engine.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Traits traits() const = 0;
  // Returns the engine's executable. Throws, with advice for the operator, if it is not installed.
  virtual fs::path program() const = 0;
  // Returns the engine's version. Throws, with advice for the operator, if the host lacks something
  // that the engine needs. Blocks.
  virtual std::string inspect() const = 0;
  // Returns the engine's files as they are installed now.
  virtual EngineFiles engine_files() const = 0;

  // Returns the cgroup limits for the engine and its guest together.
  virtual HostLimits host_limits(const Size& size, int64_t process_limit) const = 0;
  // These return how many bytes of memory the engine needs on top of `host_limits` to save a paused
  // machine, and to restore a snapshot. `memory_to_save` throws, with the cause, if it can tell
  // that the save would fail. Both block.
  virtual int64_t memory_to_save(pid_t /*engine*/) const { return 0; }
  virtual int64_t memory_to_restore(const fs::path& /*folder*/) const { return 0; }
  // Starts the engine in the plan's network namespace and cgroup. Returns the pid of its main
  // process, which exits when the guest does, except that Firecracker outlives a guest that powers
  // off. The guest is not up yet when this returns. Blocks.
  virtual pid_t launch(const LaunchPlan& plan) = 0;

  // Mounts an unused disk on its image, as `launch` would, and calls `work` with the root folder on
  // a thread of its own. Only for an engine that has `layers_on_host`. Blocks.
  virtual void with_disk_mounted(const fs::path& /*image*/, const fs::path& /*disk*/,
                                 const std::function<void(const fs::path&)>& /*work*/) {
    throw Error(Code::internal, "the host must not mount a VM's disk");
  }
  // Closes the cached images whose files have been removed, which frees their disk space. Blocks.
  virtual void drop_removed_images() {}

  // In the methods below, `engine` is the pid that `launch` returned, possibly to an earlier server
  // process. `pause` and `resume` are idempotent.
  virtual Task<> pause(pid_t engine) = 0;
  virtual Task<> resume(pid_t engine) = 0;
  // Writes out what the host has cached of a running guest's writes. A VM's engine does that when
  // its guest flushes, and need not override this.
  virtual Task<> write_back(pid_t /*engine*/) { co_return; }
  // Writes a snapshot of a paused machine into `folder`, and leaves the machine paused. Afterwards
  // its disk is consistent and may be copied.
  virtual Task<> save(pid_t engine, SnapshotKind kind, fs::path folder) = 0;
  // Restores the snapshot of the launch plan, which is in `folder` and must not be modified, and
  // lets the guest run. The guest may not respond yet when this returns.
  virtual Task<> restore(pid_t engine, fs::path folder) = 0;
  // Returns once the engine has finished loading a restored guest's memory in the background.
  virtual Task<> until_loaded(pid_t /*engine*/) { co_return; }
};

// Returns the path of an engine's executable: `named` if the operator set it, or else the first
// `name` in `system_dir`/bin or on the PATH. If there is none, throws an error that suggests
// setting the environment variable `variable`.
fs::path locate_engine(const fs::path& named, const fs::path& system_dir, std::string_view name,
                       std::string_view variable);

// Returns the bind mounts of the kernel, initramfs, image and disks for a VM's jail at `root`. Also
// makes the engine's user the owner of the writable disks.
Bindings vm_bindings(const LaunchPlan& plan, const fs::path& root);

// Connects to the Unix socket `name` in the engine's jail. It does not follow a symlink, with which
// a compromised engine could point the server at one of the host's sockets.
Task<Stream> connect_in_jail(pid_t engine, std::string name);

// Starts `argv` in the plan's cgroup and the calling thread's namespaces, with its output going to
// the plan's console. The process gets `extra_fds` as descriptors 3 and up. Returns its pid.
pid_t spawn_engine(const LaunchPlan& plan, std::vector<std::string> argv,
                   std::optional<uid_t> user = {}, const std::vector<int>& extra_fds = {});

}  // namespace space::runtime
