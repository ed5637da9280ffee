#include "runtime/gvisor/legacy.hpp"

#include <sys/mount.h>
#include <sys/xattr.h>

#include "base/log.hpp"
#include "base/mount.hpp"
#include "protocol/codec.hpp"
#include "protocol/file_messages.hpp"
#include "runtime/gvisor/deleted_files.hpp"

namespace space::runtime::gvisor::legacy {
namespace {

// gVisor 20240729 kept /tmp in its own tmpfs, and stored that file system's pages in this folder.
constexpr const char* kTmpStore = "/run/disk/tmp";

// Returns whether `path` is a folder and not a symlink to one. The guest controls these files, so
// the host must not follow their symlinks.
bool is_plain_folder(const fs::path& path) { return fs::is_directory(fs::symlink_status(path)); }

// gVisor 20240729 had no extended attributes, so the agent of SPACE 0.1 stored E2B's file metadata
// in a separate file for each path, named by the path's hash. This converts those files into real
// extended attributes.
void move_attributes_to_their_files() {
  struct Saved {
    std::vector<protocol::Attribute> attributes;
  };
  constexpr uintmax_t kMaxSavedBytes = 64 * kKiB;
  const fs::path upper = "/run/disk/upper";
  const fs::path root = "/run/root";
  const fs::path folder = "var/lib/space-attributes";
  fs::path walked = upper;
  for (const fs::path& name : folder) {
    walked /= name;
    if (!is_plain_folder(walked)) return;
  }
  for (const fs::directory_entry& item : fs::recursive_directory_iterator{upper}) {
    const fs::path path = item.path().lexically_relative(upper);
    const fs::path saved = upper / folder / cat(std::hash<std::string>{}(cat('/', path)));
    if (!fs::is_regular_file(item.symlink_status()) ||
        !fs::is_regular_file(fs::symlink_status(saved)) || fs::file_size(saved) > kMaxSavedBytes)
      continue;
    for (const auto& [name, value] : protocol::decode_fields<Saved>(read_file(saved)).attributes) {
      check(::lsetxattr((root / path).c_str(), cat(protocol::kAttributePrefix, name).c_str(),
                        value.data(), value.size(), 0),
            "set the metadata of /", path);
    }
  }
  fs::remove_all(root / folder);
}

}  // namespace

bool is_legacy_engine(const EngineFiles& engine_files) {
  return !engine_files.contains("gvisor-bin.gvisor_sentry");
}

void prepare_restore(Bundle& bundle) {
  bundle.flags = {"--root=/run/state", "--overlay2=none", "--platform=systrap",
                  "--net-disconnect-ok"};

  fs::remove_all(kTmpStore);
  make_folder(kTmpStore);
  json::array& mounts = bundle.spec.at("mounts").as_array();
  mounts.push_back(oci_mount("bind", kTmpStore, "/tmp", {"rw", "mode=1777"}));
  if (is_plain_folder("/run/image/tmp") && !fs::is_empty("/run/image/tmp"))
    mounts.push_back(oci_mount("bind", "/run/image/tmp", "/.space/image-tmp", {"ro"}));
  bundle.spec["annotations"] = {{"dev.gvisor.spec.mount.tmp.source", kTmpStore},
                                {"dev.gvisor.spec.mount.tmp.type", "tmpfs"},
                                {"dev.gvisor.spec.mount.tmp.share", "container"}};

  // Hide /proc/sys/net. If gVisor 20240729 sees a certain file there, it concludes that it is in
  // the host's network namespace, but new kernels show that file in every namespace.
  mount_new("tmpfs", "/proc/sys/net", MS_RDONLY);
}

void migrate_disk() {
  if (!fs::exists(kTmpStore)) return;
  // If the image has no /tmp, the old runsc created one as a mount point, writable only by root.
  if (is_plain_folder("/run/root/tmp") && !is_plain_folder("/run/image/tmp"))
    fs::permissions("/run/root/tmp", fs::perms{01777});
  fs::remove_all(kTmpStore);
  try {
    move_attributes_to_their_files();
  } catch (const std::exception& error) {
    log::warn("some metadata of files stays in /var/lib/space-attributes: ", error.what());
  }
}

std::optional<Error> explain_checkpoint(std::string_view report) {
  const std::optional<std::string> file = unsaved_file(report);
  if (!file || report.find(".beforeSave: deleted") == std::string_view::npos) return std::nullopt;
  return deleted_file_open(
      cat("gVisor 20240729 cannot save a sandbox while the deleted file ", *file,
          " is open: end the process that uses it, or stop and start the sandbox to move it "
          "to the current gVisor"));
}

}  // namespace space::runtime::gvisor::legacy
