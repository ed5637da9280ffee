#pragma once

#include "guest/workload.hpp"

namespace space::guest {

// Makes the machine ready for the agent. In a VM that means everything: drivers, the root file
// system, the kernel's file systems and the network. gVisor has done those from the outside.
void prepare_system(Kernel kernel);

}  // namespace space::guest
