// Describes files as the messages do. The agent uses this, and so does a host that can read a
// guest's files itself.
#pragma once

#include "base/files.hpp"
#include "protocol/file_messages.hpp"

namespace space::protocol {

FileEntry entry_for(const fs::path& path, bool follow_link = false);

// Lists what a Survey of `root` returns, in batches, so that a large tree needs little memory.
class TreeWalker {
 public:
  explicit TreeWalker(fs::path root) : root_(std::move(root)) {}

  bool is_done() const { return !root_ && item_ == fs::directory_iterator{} && folders_.empty(); }
  void next_batch(std::vector<FileEntry>& entries);

 private:
  std::optional<fs::path> root_;  // Set until the first batch.
  std::vector<fs::path> folders_;
  fs::directory_iterator item_;
};

}  // namespace space::protocol
