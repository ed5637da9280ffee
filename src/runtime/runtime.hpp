#pragma once

#include "model/sandbox.hpp"
#include "runtime/boot_files.hpp"
#include "runtime/host/cgroup.hpp"
#include "runtime/host/engine_process.hpp"
#include "runtime/host/mounts.hpp"
#include "runtime/host/sandbox_netns.hpp"

namespace space::runtime {

// The operator's ceilings for each VM. 0 means none.
struct Throttle {
  // After a quiet spell, a disk may use this much time's allowance at once.
  static constexpr Duration kDiskBurst = 30s;

  int64_t disk_iops = 1000;
  int64_t disk_mib_per_second = 100;
  int64_t network_mib_per_second = 1000;  // In each direction.
};

// A diff holds only the memory that has changed since the boot, the restore or the last save, as a
// sparse file.
enum class SnapshotKind : uint8_t { full, diff };

// The files that an engine runs from, by name. A snapshot keeps them, so that it outlasts upgrades.
using EngineFiles = std::map<std::string, fs::path>;

struct SnapshotFiles {
  static constexpr const char* kMemory = "memory";

  fs::path folder;  // What `save` wrote.
  fs::path memory;  // A VM's, with every diff laid over it.
};

// A volume, as a file on this node.
struct Drive {
  std::string file;
  std::string label;
  std::string path;  // In the guest.
  bool read_only = false;

  Access access() const { return read_only ? Access::read_only : Access::read_write; }
  static std::string name(size_t index) { return cat("volume", index); }
};
BOOST_DESCRIBE_STRUCT(Drive, (), (file, label, path, read_only))

// Everything that the worker has made ready for one machine.
struct LaunchPlan {
  SandboxId id;
  Size size;
  EngineFiles kit;
  fs::path image;  // EROFS, shared.
  fs::path disk;   // ext4, this sandbox's alone.
  const SandboxNetns& link;
  const Cgroup& cgroup;
  const std::vector<Fd>& memberships;  // Of that.
  int console = -1;                    // For whatever the engine or the guest's kernel prints.
  Throttle throttle;
  std::optional<SnapshotFiles>
      snapshot;  // With this, the engine waits for `restore` and does not boot.
  std::vector<Drive> drives;
  bool is_spare = false;  // With no snapshot, the engine may then wait for `boot`.
};

enum class Isolation : uint8_t { kvm, user_space_kernel, none };

struct Traits {
  Engine engine = Engine::gvisor;
  std::string title;
  Isolation isolation = Isolation::none;
  NetDevice link = NetDevice::tap;
  bool saves_diffs = false;
  // Its guest measures its timer against the host's clock as it boots. Kept waiting just then, it
  // hangs, or all its sleeps are wrong.
  bool boots_in_real_time = false;

  // A VM's own kernel holds back writes and stops its clock, and takes long to boot.
  bool is_vm() const { return link == NetDevice::tap; }
};

// One way to run a guest. An engine keeps nothing about a machine in the server's memory, and
// leaves nothing on the host but processes in the machine's cgroup. So killing and adopting are the
// same for all of them, and are the worker's job.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Traits traits() const = 0;
  // Throws, naming the fix, if it is not there.
  virtual fs::path program() const = 0;
  // The engine's version. Throws, naming the fix, if something that it needs is missing. Blocks.
  virtual std::string inspect() const = 0;
  // As it is installed now.
  virtual EngineFiles kit() const = 0;

  // What the engine and its guest together may use.
  virtual HostLimits host_limits(const Size& size) const = 0;
  // The bytes that it needs beyond those to save a paused machine, and to restore a snapshot. The
  // first throws, with the cause, if it can tell that a save would fail. Both block.
  virtual int64_t memory_to_save(pid_t /*engine*/) const { return 0; }
  virtual int64_t memory_to_restore(const fs::path& /*folder*/) const { return 0; }
  // Starts the engine in the link's namespace and the cgroup, and returns its main process, which
  // ends when the guest does. The guest is not up yet. Blocks.
  virtual pid_t launch(const LaunchPlan& plan) = 0;

  // Lets go of the images whose files have been removed. Blocks.
  virtual void drop_removed_images() {}

  // Each takes the pid that `launch` gave, to this server or an earlier one. To pause a machine
  // that is paused, or resume one that runs, does nothing.
  virtual Task<> pause(pid_t engine) = 0;
  virtual Task<> resume(pid_t engine) = 0;
  // Writes files into `folder`, from a machine that is paused and stays so. Its disk is then whole,
  // and may be copied.
  virtual Task<> save(pid_t engine, SnapshotKind kind, fs::path folder) = 0;
  // Of a spare with no snapshot. Most engines boot without being told.
  virtual Task<> boot(pid_t /*engine*/) { co_return; }
  // Returns once a spare has nothing left to do but wait.
  virtual Task<> until_launched(pid_t /*engine*/) { co_return; }
  // Sets the plan's snapshot running, which must stay as it is. The guest may answer only later.
  virtual Task<> restore(pid_t engine, fs::path folder) = 0;
};

// The program that the operator named, or else the first called `name` in `system_dir`/bin or on
// the PATH. Throws, naming `variable` as one fix, if there is none.
fs::path locate_engine(const fs::path& named, const fs::path& system_dir, std::string_view name,
                       std::string_view variable);

// The kernel, initramfs, image and disks, for a VM's jail at `root`. Hands the disks to its user.
Bindings vm_bindings(const LaunchPlan& plan, const fs::path& root);

// A socket in the engine's jail. A link there must not lead us to a socket of the host's.
Task<Stream> connect_in_jail(pid_t engine, std::string name);

// Starts `argv` in the plan's cgroup, printing to its console, in this thread's namespaces.
// It gets `extra_fds` as its descriptors from 3 on.
pid_t spawn_engine(const LaunchPlan& plan, std::vector<std::string> argv,
                   std::optional<uid_t> user = {}, const std::vector<int>& extra_fds = {});

}  // namespace space::runtime
