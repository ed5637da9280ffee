// The node's side of the Docker daemon in a guest. The guest's side is in guest/docker.
#pragma once

#include "node/machines/machine_table.hpp"

namespace space::node {

// Waits until the guest's daemon is ready, and has restarted the containers that a snapshot made it
// stop. Sets the machine's `restarted_containers`. A failure is only logged, unless `is_required`.
Task<> await_containers(MachineTable& table, SandboxId id, bool is_required = false);
// Has a running guest stop the containers that gVisor could not restore.
Task<> stop_containers(MachineTable& table, SandboxId id);

// Returns whether an image has a Docker daemon. Blocks.
bool has_docker_daemon(const Image& image);
// Loads a release's image into the guest's daemon under `name`, with no network.
Task<> load_into_docker(MachineTable& table, SandboxId id, fs::path image, ImageConfig config,
                        std::string name);

}  // namespace space::node
