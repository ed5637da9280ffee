#pragma once

#include <span>
#include <string>

namespace space::packer {

// Makes the mounts of a RUN step. Each takes four arguments: "bind" or "tmpfs", the path to bind or
// the options of the tmpfs, the target, and "ro" or "rw". A target that is missing is created.
void mount_all(std::span<const std::string> arguments);

}  // namespace space::packer
