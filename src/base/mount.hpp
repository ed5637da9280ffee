#pragma once

#include "base/files.hpp"

namespace space {

// Mounts a file system on `target`, which is made if need be.
void mount_new(const char* type, const fs::path& target, unsigned long flags,
               const std::string& options = {}, const fs::path& device = {});

// Joins a read-only image and a writable disk into a sandbox's root, at `base`/root. The two are
// mounted at `base`/image and `base`/disk. A VM does this inside, and gVisor's host does it
// outside.
void mount_layers(const fs::path& image_device, const fs::path& disk_device, const fs::path& base);

void mount_volume(const fs::path& device, const fs::path& target, bool read_only);

}  // namespace space
