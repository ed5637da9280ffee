// Gets a build step's changes out of a VM, whose disk the host must never mount.
#pragma once

namespace space::packer {

// Records the changes that the guest has made so far, which are not the step's.
void record_baseline();
// Kills every process but the agent, and writes the changes since the baseline to standard output
// as an image layer.
void write_layer();

}  // namespace space::packer
