// Checks and repairs of the ext4 files that are sandboxes' disks and volumes.
#pragma once

#include "base/async.hpp"
#include "base/files.hpp"

namespace space::node {

// Whether a kernel has recorded an error in the disk's superblock. It may be mounted. Blocks.
bool has_recorded_errors(const fs::path& disk);

// The disk must not be in use for these two, and each does nothing unless it is needed.

// Makes the repairs that e2fsck can make without asking. Throws if those are not enough.
Task<> repair_disk(fs::path disk);
// A VM that ends leaves its journal to be replayed, which a read-only mount cannot do.
Task<> replay_journal(fs::path disk);

}  // namespace space::node
