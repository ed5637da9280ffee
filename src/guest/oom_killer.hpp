#pragma once

#include "guest/workload.hpp"

namespace space::guest {

// The out-of-memory (OOM) killer of a gVisor guest. gVisor enforces no memory limit itself, and
// reaching the host's cgroup limit would kill the whole sandbox instead of one process.
//
// Waits for the shim (see shim.hpp) to write an alarm to the agent's stdin, then kills the largest
// processes until the rest fit. A busy workload is frozen meanwhile, so that it can neither grow
// nor compete with the agent for the CPU.
Task<> run_oom_killer(Workload& workload);

}  // namespace space::guest
