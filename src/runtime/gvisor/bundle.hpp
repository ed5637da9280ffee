// What runsc is told about a guest. All paths are in the engine's own mount namespace, on a tmpfs
// over /run.
#pragma once

#include "runtime/runtime.hpp"

namespace space::runtime::gvisor {

struct Bundle {
  json::object spec;               // The OCI runtime specification.
  std::vector<std::string> flags;  // Those that every call to runsc repeats.
};

// gVisor refuses to restore a snapshot under a spec that differs from the one it was taken under.
// So whatever changes here must still be given in its old form to the snapshots that have it.
Bundle make_bundle(const LaunchPlan& plan);

json::object oci_mount(const char* type, const std::string& source, const std::string& target,
                       json::array options);

// runsc sizes its guest by the cgroup that it finds, but the real one has headroom that the guest
// must not count on. So this covers /sys/fs/cgroup with plain files that describe the guest. The
// real cgroup, which runsc starts in and cannot leave, holds the limits and the device rules.
void mount_fake_cgroups(const Size& size);

}  // namespace space::runtime::gvisor
