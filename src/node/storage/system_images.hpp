#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/async.hpp"
#include "node/storage/images.hpp"

namespace space::node {

// Finds and builds the system templates, which all organisations share. Their recipes are part of
// SPACE and are trusted, so they run on the host, with the host's package settings. `scripts/setup`
// copies the recipes into the system folder.
class SystemImages {
 public:
  using Show = std::function<void(std::string_view)>;

  explicit SystemImages(fs::path system_dir) : system_dir_(std::move(system_dir)) {}

  // Returns the release to use on this node. An organisation's own release is returned unchanged.
  // Each node has its own build of a system template, so if this node lacks the given release, its
  // own is returned instead, and is built on first use.
  Task<Release> find_local_release(Release release);
  // Builds a system template. Without `force`, an image built from the current recipe is kept.
  Task<Release> build(std::string name, bool force, Show show = {});

 private:
  Task<std::optional<Release>> find(std::string name) const;

  fs::path system_dir_;
  Semaphore turn_{1};
};

}  // namespace space::node
