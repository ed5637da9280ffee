#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "base/files.hpp"
#include "base/time.hpp"

namespace space::node {

// The node's own copies of engines, kernels and images. Each copy is called a pin, and is named by
// its checksum or, for an image, by its release's digest. Machines and snapshots have hard links to
// their pins, so an upgrade of the originals does not affect them, and the link count serves as a
// reference count. Every method blocks, and is thread-safe.
class Pins {
 public:
  explicit Pins(fs::path folder) : folder_(std::move(folder)) { make_folder(folder_, 0700); }

  // Pins a file by copying it, since the original may later be overwritten in place. Returns the
  // pin's name, which is the file's checksum.
  std::string keep(const fs::path& file);
  // Pins a file that never changes, by a hard link where that is possible.
  void keep_as(const std::string& pin, const fs::path& file);
  // If the pin does not exist, creates it by calling `fetch` with the path to write to.
  void provide(const std::string& pin, const std::function<void(const fs::path&)>& fetch);

  void link(const std::string& pin, const fs::path& target) const;
  // Deletes a pin that was found to be damaged, so that it is created again when it is next needed.
  void forget(const std::string& pin);
  // Deletes the pins that have no other hard link, and that this server is not about to use.
  void collect();

 private:
  fs::path folder_;
  std::recursive_mutex mutex_;
  // A cache of each file's pin, keyed by the file's path, inode, size and modification time.
  std::map<std::string, std::string> known_;
  std::map<std::string, Time> wanted_until_;
};

// Creates `to` as a hard link to `from`, or as a copy if a link is impossible.
void link_or_copy(const fs::path& from, const fs::path& to);

}  // namespace space::node
