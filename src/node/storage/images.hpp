#pragma once

#include "base/files.hpp"
#include "model/template.hpp"
#include "node/storage/object_store.hpp"

namespace space::node {

// The image file of one release of a template on this node, and the settings to run it with.
struct Image {
  std::string digest;
  std::string file;
  std::string user;
  Environment env;
  std::string workdir;
  std::vector<App> apps;
  std::optional<bool> containers;  // Set, and true, if the guest runs the image's Docker daemon.

  bool runs_containers() const { return containers.value_or(false); }
  bool is_system() const { return fs::path{file}.extension() == ".erofs"; }
  // Returns the object that machines use. `file` itself may have gone since it was recorded.
  ObjectId object() const {
    return {is_system() ? ObjectKind::pins : ObjectKind::images, fs::path{file}.stem()};
  }

  static Image of(const Release& release, const fs::path& file) {
    const ImageConfig& config = release.config;
    return {release.digest, file,        config.user,      config.env,
            config.workdir, config.apps, config.containers};
  }
};
BOOST_DESCRIBE_STRUCT(Image, (), (digest, file, user, env, workdir, apps, containers))

// These look up system images, which the recipes in `images/` build into `system_dir`. Each blocks.
std::optional<Release> find_system_release(const fs::path& system_dir, const std::string& name);
std::vector<Release> system_releases(const fs::path& system_dir);
fs::path system_image_file(const fs::path& system_dir, const Release& release);
Image system_image(const fs::path& system_dir, const Release& release);
Image seed_image(const fs::path& system_dir);

// Creates a sparse file that contains an empty ext4 file system. Blocks.
void format_disk(const fs::path& file, int64_t size_mib, const std::string& label = {});

// Creates a sandbox's empty writable disk. The file is sparse, and its size is the sandbox's disk
// limit. A disk of the default size is cloned from a blank one, cached in `blanks`. Blocks.
void create_disk(const fs::path& file, int64_t size_mib, const fs::path& blanks);

}  // namespace space::node
