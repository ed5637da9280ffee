// Denies a cgroup's processes access to every host device except /dev/null. This is a second line
// of defence around gVisor, whose processes run as root and could otherwise open the host's disks.
#pragma once

#include "base/files.hpp"

namespace space::runtime {

// `cgroup` is the cgroup's folder. For cgroup v1, it is the folder under the devices controller.
void deny_devices_v1(const fs::path& cgroup);
void deny_devices_v2(const fs::path& cgroup);

}  // namespace space::runtime
