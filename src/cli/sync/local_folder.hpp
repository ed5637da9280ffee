#pragma once

#include "cli/sync/folder.hpp"

namespace space::cli::sync {

// A folder on this machine. A change never follows a symlink inside it, because the sandbox can
// have sent one that points anywhere.
class LocalFolder final : public Folder {
 public:
  explicit LocalFolder(fs::path root) : root_(std::move(root)) {}

  std::string read_repository(git::IgnoredFiles& ignored) override;
  Task<Listing> list(std::string folder) override;
  Task<Content> fetch(std::string path) override;
  Task<bool> remove(std::string path) override;
  // Skips a file that no longer has the stamp that was to be replaced.
  Task<> deliver(std::vector<Delivery>& files) override;

 private:
  Fd open_parent(const std::string& path) const;
  void write(Delivery& file) const;

  fs::path root_;
};

}  // namespace space::cli::sync
