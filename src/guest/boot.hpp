#pragma once

#include "base/subprocess.hpp"
#include "guest/workload.hpp"
#include "protocol/messages.hpp"

namespace space::guest {

// Prepares the guest before the agent starts. In a VM this loads the drivers, mounts the root and
// kernel file systems, and configures the network. On gVisor the host has done all that already. On
// both, it sets the resource limits that commands inherit.
void prepare_system(Kernel kernel);

// Mounts a volume if the guest is a VM; on gVisor the host has mounted it already. A volume that is
// writable and empty is given to `owner`.
void set_up_volume(Kernel kernel, const protocol::Mount& volume, const ProcessUser& owner);

}  // namespace space::guest
