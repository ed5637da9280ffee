#pragma once

#include "model/sandbox.hpp"
#include "runtime/host/cgroup.hpp"
#include "runtime/host/engine_process.hpp"
#include "runtime/host/link.hpp"

namespace space::runtime {

// Everything that the worker has made ready for one machine.
struct Plan {
  SandboxId id;
  Size size;
  fs::path image;  // EROFS, shared.
  fs::path disk;   // ext4, this sandbox's alone.
  const Link& link;
  const std::vector<Fd>& memberships;  // Of its cgroup.
  int console = -1;                    // For whatever the engine or the guest's kernel prints.
};

enum class Isolation : uint8_t { kvm, user_space_kernel, none };

struct Traits {
  Engine engine = Engine::gvisor;
  std::string title;
  Isolation isolation = Isolation::none;
  LinkKind link = LinkKind::tap;
};

// One way to run a guest. An engine keeps nothing about a machine in the server's memory, and
// leaves nothing on the host but processes in the machine's cgroup. So killing and adopting are the
// same for all of them, and are the worker's job.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Traits traits() const = 0;
  // The engine's version. Throws, naming the fix, if something that it needs is missing. Blocks.
  virtual std::string inspect() const = 0;
  // What the engine and its guest together may use.
  virtual HostLimits host_limits(const Size& size) const = 0;
  // Starts the engine in the link's namespace and the cgroup, and returns its main process, which
  // ends when the guest does. The guest is not up yet. Blocks.
  virtual pid_t launch(const Plan& plan) = 0;
};

// The program that the operator named, or else the first called `name` in `system_dir`/bin or on
// the PATH. Throws, naming `variable` as one fix, if there is none.
fs::path locate_engine(const fs::path& named, const fs::path& system_dir, std::string_view name,
                       std::string_view variable);

// Starts `argv` in the plan's cgroup, printing to its console, in this thread's namespaces.
pid_t spawn_engine(const Plan& plan, std::vector<std::string> argv, std::optional<uid_t> user = {});

}  // namespace space::runtime
