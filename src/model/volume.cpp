#include "model/volume.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "model/limits.hpp"

namespace space {

void validate(const Volume& volume) {
  check_range("size_gib", volume.size_gib, 1, 8192);
  if (const auto& name = volume.name; name && (name->empty() || name->size() > 128 ||
                                               !is_alphanumeric_or(*name, "_-") || is_uuid(*name)))
    throw invalid_field("name",
                        "must be 1 to 128 letters, digits, - and _, and not look like an id");
}

void validate(const std::vector<VolumeMount>& mounts) {
  check_count("volume_mounts", mounts.size(), 4, "entries");
  for (size_t index = 0; const VolumeMount& mount : mounts) {
    const std::string field = cat("volume_mounts[", index++, ']');
    const auto is_under = [&](const std::string& folder) {
      return (mount.path + '/').starts_with(folder + '/');
    };
    check_guest_path(field + ".mount", mount.path);
    if (!mount.path.starts_with('/') || mount.path.ends_with('/') ||
        fs::path{mount.path}.lexically_normal().native() != mount.path)
      throw invalid_field(field + ".mount", "must be a plain absolute path, such as /data");
    if (std::ranges::any_of(std::array{"/proc", "/sys", "/dev", "/.space"}, is_under) ||
        mount.path == "/tmp")
      throw invalid_field(field + ".mount", "is a place that the sandbox needs for itself");
    for (const VolumeMount& other : mounts) {
      if (&other != &mount &&
          (is_under(other.path) || (!mount.new_size_gib && other.volume_id == mount.volume_id)))
        throw invalid_field(field, "has the volume of another entry, or lies in its folder");
    }
  }
}

}  // namespace space
