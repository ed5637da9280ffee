#pragma once

#include "node/changes/guest_files.hpp"

namespace space::node {

// A folder as it is at one time.
struct FolderVersion {
  GuestFiles files;
  guest_client::Survey survey;

  // Returns null if the survey has no such path.
  const protocol::FileEntry* find(const std::string& path) const;
};

struct FolderVersions {
  FolderVersion before;
  FolderVersion after;
};

// Returns `changes` without the files that have only been touched, or written again with the same
// content. That takes reading them, so after a time limit the rest are left in.
Task<std::vector<guest_client::FileChange>> without_touched(
    FolderVersions& versions, std::vector<guest_client::FileChange> changes);

}  // namespace space::node
