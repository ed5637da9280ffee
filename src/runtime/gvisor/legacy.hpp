// Support for gVisor 20240729, which SPACE 0.1 used. A snapshot can be restored only by the gVisor
// release that took it, so a sandbox from SPACE 0.1 stays on that release until it is stopped.
#pragma once

#include "runtime/gvisor/bundle.hpp"

namespace space::runtime::gvisor::legacy {

// Returns whether `engine_files` is gVisor 20240729. That release is a single executable, and later
// releases come with helper programs.
bool is_legacy_engine(const EngineFiles& engine_files);

// Call the next two functions in the engine's mount namespace, after the disk is mounted.

// Sets up the mounts that a snapshot of gVisor 20240729 expects, and changes `bundle` to match the
// one that the snapshot was taken with.
void prepare_restore(Bundle& bundle);
// Converts a disk that gVisor 20240729 has used, for the current release. Leaves other disks alone.
void migrate_disk();

// Returns a clear error if `report` says that gVisor 20240729 could not checkpoint because of a
// deleted file, and nullopt otherwise.
std::optional<Error> explain_checkpoint(std::string_view report);

}  // namespace space::runtime::gvisor::legacy
