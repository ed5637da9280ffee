#pragma once

#include <string>
#include <vector>

namespace space::guest {

// keeper PID_FILE MEMORY_MIB CPUS COMMAND…
//
// The main process of a gVisor sandbox, on the host. It runs a command that leaves a process
// behind, and ends as that process does. So it holds the engine's namespaces, in a hundredth of the
// memory that a waiting runsc would take. Its descriptor 3 is closed once the command has
// succeeded.
//
// Meanwhile it reads the cgroup's memory.stat, which is its descriptor 4, and writes a byte to the
// command's standard input whenever the guest grows past MEMORY_MIB, unless that is 0. The agent's
// OOM killer waits for that. The agent could look for itself, but waking a guest costs far more
// than waking a process of the host.
int shim_main(const std::vector<std::string>& arguments);

}  // namespace space::guest
