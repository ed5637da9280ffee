#include "tar/overlay_diff.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/error.hpp"

namespace space::tar {

namespace {

constexpr std::string_view kWhiteoutPrefix = ".wh.";
constexpr std::string_view kOpaqueMarker = ".wh..wh..opq";

struct stat status_of(const fs::path& path) {
  struct stat info{};
  check(::lstat(path.c_str(), &info), "read ", path);
  return info;
}

// Returns a text that differs after any change to the entry. The change time would be enough, if
// the clock behind it did not advance in ticks.
std::string stamp_of(const std::string& name, const struct stat& info) {
  return cat(info.st_ino, ' ', info.st_ctim.tv_sec, ' ', info.st_ctim.tv_nsec, ' ', info.st_size,
             ' ', info.st_mode, ' ', info.st_uid, ' ', info.st_gid, ' ', name);
}

bool is_whiteout(const struct stat& info) { return S_ISCHR(info.st_mode) && info.st_rdev == 0; }

// An opaque folder hides the folder of the same name in the layers below.
bool is_opaque(const fs::path& folder) {
  char value = '\0';
  return ::lgetxattr(folder.c_str(), "trusted.overlay.opaque", &value, 1) == 1 && value == 'y';
}

// A renamed folder shows what the layers below have under its old name. A tar layer cannot say
// that, so it has to repeat those contents.
bool is_renamed(const fs::path& folder) {
  return ::lgetxattr(folder.c_str(), "trusted.overlay.redirect", nullptr, 0) > 0;
}

void check_name_fits_layer(const std::string& name) {
  if (fs::path{name}.filename().native().starts_with(kWhiteoutPrefix))
    throw Error(Code::failed_precondition, "an image cannot hold ", quote('/' + name),
                ", because in a layer a name that starts with .wh. marks a deleted file");
}

class LayerWriter {
 public:
  LayerWriter(const fs::path& upper, const fs::path& merged, std::string_view baseline, int fd)
      : upper_(upper), merged_(merged), out_(fd) {
    for (const std::string_view stamp : split(baseline, '\0')) unchanged_.insert(stamp);
    keep_network_files_together();
  }

  void write() {
    add_changes_in("");
    out_.finish();
  }

 private:
  // A guest's agent writes these three files at boot, unless the image has an edited copy of them.
  // So a layer must have all of them or none.
  void keep_network_files_together() {
    std::vector<std::string> stamps;
    for (const char* name : {"etc/hosts", "etc/hostname", "etc/resolv.conf"}) {
      struct stat info{};
      if (fs::is_directory(fs::symlink_status(upper_ / "etc")) &&
          ::lstat((upper_ / name).c_str(), &info) == 0)
        stamps.push_back(stamp_of(name, info));
    }
    if (std::ranges::all_of(stamps, [&](const auto& stamp) { return unchanged_.contains(stamp); }))
      return;
    for (const std::string& stamp : stamps) unchanged_.erase(stamp);
  }

  void add_changes_in(const std::string& prefix) {
    for (const fs::path& path : std::set<fs::path>{fs::directory_iterator{upper_ / prefix}, {}}) {
      const std::string name = cat(prefix, path.filename());
      const struct stat info = status_of(path);
      const bool has_changed = !unchanged_.contains(stamp_of(name, info));
      if (S_ISDIR(info.st_mode)) {
        add_folder(name, has_changed);
      } else if (has_changed && is_whiteout(info)) {
        add_pending_folders();
        out_.add(cat(prefix, kWhiteoutPrefix, path.filename()), S_IFREG);
      } else if (has_changed) {
        add_pending_folders();
        add_entry(name);
      }
    }
  }

  void add_folder(const std::string& name, bool has_changed) {
    pending_folders_.push_back(name);
    if (has_changed) add_pending_folders();
    const bool has_moved = has_changed && is_renamed(upper_ / name);
    if (has_moved || (has_changed && is_opaque(upper_ / name)))
      out_.add(cat(name, '/', kOpaqueMarker), S_IFREG);
    if (has_moved) {
      const auto everything = [](const std::string& inner) {
        check_name_fits_layer(inner);
        return std::pair{true, true};
      };
      out_.add_contents(merged_ / name, everything, name + '/');
    } else {
      add_changes_in(name + '/');
    }
    if (!pending_folders_.empty()) pending_folders_.pop_back();
  }

  void add_pending_folders() {
    for (const std::string& name : std::exchange(pending_folders_, {})) add_entry(name);
  }

  void add_entry(const std::string& name) {
    check_name_fits_layer(name);
    out_.add_from_disk(merged_ / name, name);
  }

  const fs::path& upper_;
  const fs::path& merged_;
  Writer out_;
  std::set<std::string_view> unchanged_;
  // The unchanged folders that lead to the current entry, and are added only if that is.
  std::vector<std::string> pending_folders_;
};

}  // namespace

std::string OverlayDiff::baseline() const {
  std::string stamps;
  for (const fs::path& path : fs::recursive_directory_iterator{upper_})
    stamps += cat(stamp_of(path.lexically_relative(upper_), status_of(path)), '\0');
  return stamps;
}

void OverlayDiff::write(std::string_view baseline, int fd) const {
  LayerWriter{upper_, merged_, baseline, fd}.write();
}

}  // namespace space::tar
