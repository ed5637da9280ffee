#pragma once

#include "base/files.hpp"
#include "model/template.hpp"

namespace space::node {

// One release of a template, as a file on this node.
struct Image {
  std::string digest;
  std::string file;
  std::string user;
  Environment env;
  std::string workdir;
  std::vector<App> apps;

  static Image of(const Release& release, const fs::path& file) {
    const ImageConfig& config = release.config;
    return {release.digest, file, config.user, config.env, config.workdir, config.apps};
  }
};
BOOST_DESCRIBE_STRUCT(Image, (), (digest, file, user, env, workdir, apps))

// System images are those that the recipes of `images/` have built into `system_dir`. Each blocks.
std::optional<Release> find_system_release(const fs::path& system_dir, const std::string& name);
std::vector<Release> system_releases(const fs::path& system_dir);
fs::path system_image_file(const fs::path& system_dir, const Release& release);
Image system_image(const fs::path& system_dir, const Release& release);
Image seed_image(const fs::path& system_dir);

// An empty ext4 file system in a new, sparse file. Blocks.
void format_disk(const fs::path& file, int64_t size_mib, const std::string& label = {});

// Makes an empty writable layer. It is sparse, and its size is the sandbox's disk limit. The usual
// size is cloned from a blank that is kept in `blanks`. Blocks.
void create_disk(const fs::path& file, int64_t size_mib, const fs::path& blanks);

}  // namespace space::node
