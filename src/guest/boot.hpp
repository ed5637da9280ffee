#pragma once

#include "base/subprocess.hpp"
#include "guest/workload.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// Makes the machine ready for the agent. In a VM that means everything: drivers, the root file
// system, the kernel's file systems and the network. gVisor has done those from the outside.
void prepare_system(Kernel kernel);

// Mounts it, in a VM. One that is empty becomes `owner`'s.
void set_up_volume(Kernel kernel, const protocol::Mount& volume, const ProcessUser& owner);

}  // namespace space::guest
