#pragma once

#include "guest/workload.hpp"

namespace space::guest {

// Does for a gVisor guest what Linux's own OOM killer does in a VM. gVisor enforces no memory
// limit, and the host's would end the whole sandbox.
//
// Waits for the keeper's alarm on standard input, and then kills the largest processes until the
// rest fit. A busy workload is frozen meanwhile, so that it neither grows nor competes for the CPU.
Task<> run_oom_killer(Workload& workload);

}  // namespace space::guest
