// The configuration that runsc, gVisor's executable, gets for a guest. All host paths are in the
// engine's own mount namespace, on a tmpfs that is mounted over /run.
#pragma once

#include "runtime/runtime.hpp"

namespace space::runtime::gvisor {

struct Bundle {
  json::object spec;               // The OCI runtime specification.
  std::vector<std::string> flags;  // The global flags, which every call to runsc must repeat.
};

// Returns the configuration for `plan`. gVisor refuses to restore a snapshot under a different spec
// than it was taken with. So after any change to the spec, older snapshots must still be given the
// old form, as legacy.hpp does.
Bundle make_bundle(const LaunchPlan& plan);

json::object oci_mount(const char* type, const std::string& source, const std::string& target,
                       json::array options);

// Covers /sys/fs/cgroup, in the current mount namespace, with plain files that describe the guest's
// size. runsc sizes its guest from the cgroup that it finds, and the real cgroup's limits include
// headroom for the engine that the guest must not see. runsc still runs in the real cgroup and
// cannot leave it, so the real limits and device rules apply.
void mount_fake_cgroups(const Size& size);

// Returns the folder of the sandbox's disk with Docker's data, in the engine's mount namespace.
fs::path docker_data_folder();

}  // namespace space::runtime::gvisor
