#pragma once

#include "base/files.hpp"

namespace space {

// Mounts a file system on `target`, and creates that folder if it is missing.
void mount_new(const char* type, const fs::path& target, unsigned long flags,
               const std::string& options = {}, const fs::path& device = {});

// Mounts a sandbox's root at `base`/root, as an overlay of a read-only image (mounted at
// `base`/image) and a writable disk (at `base`/disk). In a VM the guest agent calls this. With
// gVisor the host does.
void mount_layers(const fs::path& image_device, const fs::path& disk_device, const fs::path& base);

void mount_volume(const fs::path& device, const fs::path& target, bool read_only);

}  // namespace space
