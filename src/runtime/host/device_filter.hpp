// Keeps a cgroup's processes from every device of the host but /dev/null. It is a second fence
// around gVisor, whose processes run as root and could otherwise open the host's disks.
#pragma once

#include "base/files.hpp"

namespace space::runtime {

// Each takes the group's folder, in version 1 that of the devices controller.
void deny_devices_v1(const fs::path& cgroup);
void deny_devices_v2(const fs::path& cgroup);

}  // namespace space::runtime
