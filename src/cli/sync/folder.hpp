#pragma once

#include <sys/stat.h>

#include <map>

#include "base/async.hpp"
#include "cli/sync/content.hpp"
#include "git/ignored_files.hpp"

namespace space::cli::sync {

struct FileInfo {
  uint32_t mode = 0;
  uint64_t size = 0;
  int64_t modified_us = 0;
  std::string target;  // Of a symlink.

  bool is_executable() const { return S_ISREG(mode) && (mode & S_IXUSR) != 0; }
  // While a file's stamp stays the same, it is taken to be unchanged.
  std::string stamp() const { return cat(size, is_executable() ? 'x' : '-', modified_us); }
};

using Listing = std::map<std::string, FileInfo>;

// A regular file or a symlink to write.
struct Delivery {
  std::string path;
  FileInfo info;
  Content content;
  std::string replaced_stamp;  // Of the file that is to be replaced, or "" if there is none.
  std::string stamp;           // Is set once the file has been written.
};

// One end of a sync. Paths are relative to it, and "" is the folder itself.
class Folder {
 public:
  virtual ~Folder() = default;

  // Adds the ignore rules and the tracked files of the repository that this folder is in. Returns
  // the folder's path in that repository.
  virtual std::string read_repository(git::IgnoredFiles& /*ignored*/) { return {}; }
  // Returns what is directly in `folder`, by name.
  virtual Task<Listing> list(std::string folder) = 0;
  // Says that these regular files, which have been listed, are about to be fetched.
  virtual Task<> prefetch(std::vector<std::string> /*paths*/) { co_return; }
  // Makes the content of a regular file readable on this machine.
  virtual Task<Content> fetch(std::string path) = 0;
  // Removes a file or an empty folder. Returns false for a folder that is not empty.
  virtual Task<bool> remove(std::string path) = 0;
  // Writes each file atomically, and makes the folders above it.
  virtual Task<> deliver(std::vector<Delivery>& files) = 0;
};

}  // namespace space::cli::sync
