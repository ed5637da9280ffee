#pragma once

#include "node/changes/versions.hpp"

namespace space::node {

// Returns the `changes` of `folder` as a patch for `git apply`, without the files that git would
// ignore. `scratch` is a folder for temporary files.
Task<std::string> make_patch(FolderVersions& versions, std::string folder,
                             std::vector<guest_client::FileChange> changes, fs::path scratch);

}  // namespace space::node
