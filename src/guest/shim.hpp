#pragma once

#include <string>
#include <vector>

namespace space::guest {

// Usage: keeper PID_FILE MEMORY_MIB CPUS COMMAND…
//
// The shim is the main process of a gVisor sandbox on the host; "keeper" is its name in argv. It
// runs COMMAND, a runsc call that starts the sandbox in the background and writes its pid to
// PID_FILE. The shim exits when that process does. It keeps the engine's namespaces alive in a
// hundredth of the memory that a waiting runsc would use. Descriptor 3 is a lock, which the shim
// closes once COMMAND has succeeded.
//
// Descriptor 4 is the cgroup's memory.stat. The shim polls it, and writes a byte to COMMAND's stdin
// whenever the guest grows past MEMORY_MIB, unless that is 0. The byte wakes the agent's OOM
// killer. The agent does not poll by itself, because waking a guest costs far more than waking a
// host process.
int shim_main(const std::vector<std::string>& arguments);

}  // namespace space::guest
