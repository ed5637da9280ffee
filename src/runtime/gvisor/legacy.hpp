// All that gVisor 20240729 still needs from us. SPACE 0.1 ran it, and a snapshot can only be
// restored by the engine that took it, so those snapshots keep it until their sandbox is stopped.
#pragma once

#include "runtime/gvisor/bundle.hpp"

namespace space::runtime::gvisor::legacy {

// That release was one program. Later ones have helpers.
bool is_legacy_engine(const EngineFiles& kit);

// These two run in the engine's mount namespace, once the disk is mounted.

// Sets up the mounts that such a snapshot expects, and changes the bundle to the one it had.
void prepare_restore(Bundle& bundle);
// Makes a disk that the old engine has used fit for the current one. Does nothing to any other.
void migrate_disk();

// A clear error, if the report of a failed checkpoint is the old engine's about a deleted file.
std::optional<Error> explain_checkpoint(std::string_view report);

}  // namespace space::runtime::gvisor::legacy
