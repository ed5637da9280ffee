// Kernel modules that a VM loads on demand. They come with the initramfs, because they must match
// the guest's kernel, and no image can know which that is.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace space::guest {

// Mounts the initramfs's modules in the agent's folder of the future root.
void keep_modules(const fs::path& root);
// Has the kernel load a module when a program needs it. Call it once /proc and /dev are mounted.
void enable_module_loading();
// Returns the folder with the modules, and the place where kmod's tools look for it.
std::pair<fs::path, fs::path> module_folders();

// A small modprobe, for the kernel and for Docker. It loads the modules that the arguments name,
// and ignores options.
int modprobe_main(const std::vector<std::string>& arguments);

}  // namespace space::guest
