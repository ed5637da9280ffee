// Disks and images are cloned all the time, which takes constant time and space only on a file
// system with reflinks. If the data folder's has none, the node brings its own: XFS in the sparse
// file DATA/cow.xfs, mounted at DATA/cow. That file takes up only the space of what is in it.
//
// DATA/cow has the same subfolders as DATA, such as `sandboxes`. A sandbox or an object may be in
// either place. New ones go inside, and those that an earlier version or a backup has put outside
// stay there. Every function blocks.
#pragma once

#include <functional>
#include <vector>

#include "base/files.hpp"

namespace space::node {

// Returns where the entry `name` of the subfolder `folder` is, or where to create it.
fs::path locate(const fs::path& data_dir, std::string_view folder, std::string_view name);
// Returns the entries of the subfolder in both places.
std::vector<fs::path> list_folder(const fs::path& data_dir, std::string_view folder);

class CowFileSystem {
 public:
  // Mounts the file system, after creating it if it is needed. If that is impossible, logs why, and
  // clones become copies. An earlier mount that has failed is replaced, which first takes a call to
  // `end_machines`.
  CowFileSystem(fs::path data_dir, const std::function<void()>& end_machines);

  // Returns the space of deleted files to the host now, and not half a minute later. Also grows the
  // file system if the host's has grown. Call this about once a second.
  void maintain();
  // Returns all free space to the host. A crash can leave some that `maintain` never would.
  void trim() const;
  // Unmounts the file system, which no machine may be using.
  void unmount() const;

 private:
  bool is_mounted() const;
  void create() const;
  void mount() const;
  void adopt_copied_files() const;
  void grow() const;

  fs::path data_dir_;
  fs::path image_ = data_dir_ / "cow.xfs";
  fs::path folder_ = data_dir_ / "cow";
  uint64_t last_free_blocks_ = 0;
};

}  // namespace space::node
