// Checks and repairs of the ext4 files that are sandboxes' disks and volumes.
#pragma once

#include "base/async.hpp"
#include "base/files.hpp"

namespace space::node {

// Returns true if a kernel has recorded an error in the disk's superblock. The disk may be mounted.
// Blocks.
bool has_recorded_errors(const fs::path& disk);

// The next two functions require that the disk is not in use. Each does nothing unless the
// superblock shows that it is needed.

// Makes the repairs that e2fsck can make without asking. Throws if those are not enough.
Task<> repair_disk(fs::path disk);
// Replays the disk's journal. A VM that is killed leaves a journal to replay, which a guest that
// mounts the disk read-only cannot do.
Task<> replay_journal(fs::path disk);

}  // namespace space::node
