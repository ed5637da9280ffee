#pragma once

#include <array>

#include "base/async.hpp"
#include "base/files.hpp"

namespace space::node {

// Has the host's git write the patch between two sets of untrusted files. The files reach it as one
// stream for `git fast-import`, so none of their names ever becomes a path on the host.
class GitDiff {
 public:
  static constexpr int64_t kMaxPatchBytes = 32 * kMiB;
  static constexpr int64_t kMaxContentBytes = 128 * kMiB;
  enum class Side : uint8_t { before, after };

  // `scratch` is a folder for temporary files. Blocks.
  explicit GitDiff(const fs::path& scratch);

  // Adds a regular file, or a symlink whose `content` is its target. `path` is relative.
  Task<> add(Side side, std::string path, uint32_t mode, std::string content);
  Task<std::string> finish();

 private:
  Fd input_;
  Fd output_;
  std::array<std::string, 2> trees_;  // The commands that list each side's files.
  int64_t blobs_ = 0;
  int64_t content_bytes_ = 0;
};

}  // namespace space::node
