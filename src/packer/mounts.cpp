#include "packer/mounts.hpp"

#include <sys/mount.h>

#include <vector>

#include "base/error.hpp"
#include "base/mount.hpp"

namespace space::packer {

namespace {

void bind_mount(const fs::path& source, const fs::path& target) {
  const bool is_folder = fs::is_directory(source);
  make_folder(is_folder ? target : target.parent_path());
  if (!is_folder && !fs::exists(target)) write_file(target, "");
  check(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr), "mount on ", target);
}

}  // namespace

void mount_all(std::span<const std::string> arguments) {
  std::vector<std::string> read_only;
  for (; arguments.size() >= 4; arguments = arguments.subspan(4)) {
    const std::string& target = arguments[2];
    if (arguments[0] == "tmpfs") {
      mount_new("tmpfs", target, MS_NOSUID | MS_NODEV, arguments[1]);
    } else {
      bind_mount(arguments[1], target);
    }
    if (arguments[3] == "ro") read_only.push_back(target);
  }
  // This comes last, because a mount inside another may need its target created there.
  for (const std::string& target : read_only)
    check(::mount(nullptr, target.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr),
          "make ", target, " read-only");
}

}  // namespace space::packer
