#pragma once

#include "base/files.hpp"

namespace space::guest {

// Returns the block device whose ext4 label is `label`, or for nullopt the device that is not ext4.
// Engines order the disks differently, so each is identified by its superblock. The image is EROFS,
// the sandbox's disk is ext4 with an empty label, and each volume has its own label.
fs::path find_disk(const std::optional<std::string>& label);

}  // namespace space::guest
