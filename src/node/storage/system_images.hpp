#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/async.hpp"
#include "node/storage/images.hpp"

namespace space::node {

// The templates that all organisations share. Their recipes are ours and run on the host, with its
// own package settings, from the copy that `scripts/setup` has put in the system folder.
class SystemImages {
 public:
  using Show = std::function<void(std::string_view)>;

  explicit SystemImages(fs::path system_dir) : system_dir_(std::move(system_dir)) {}

  // A release that an organisation owns is returned as it is. Nodes may differ in their builds of a
  // system template, so for one of those it is this node's, which is built on first use.
  Task<Release> find_local_release(Release release);
  // Builds it, unless it has been built from the present recipe and `force` is off.
  Task<Release> build(std::string name, bool force, Show show = {});

 private:
  Task<std::optional<Release>> find(std::string name) const;

  fs::path system_dir_;
  Semaphore turn_{1};
};

}  // namespace space::node
