#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "base/files.hpp"
#include "base/time.hpp"

namespace space::node {

// The node's own copies of engines, kernels and images, each named by its content. Machines and
// snapshots hold hard links to them, so an upgrade changes nothing under either, and the file
// system counts the references. Every call blocks, and may come from any thread.
class Pins {
 public:
  explicit Pins(fs::path folder) : folder_(std::move(folder)) { make_folder(folder_, 0700); }

  // Copies a file, which may later be overwritten in place, and returns its pin: its checksum.
  std::string keep(const fs::path& file);
  // For a file that never changes, and so is shared where it can be.
  void keep_as(const std::string& pin, const fs::path& file);
  // Has `fetch` create the file at a path, if there is no such pin.
  void provide(const std::string& pin, const std::function<void(const fs::path&)>& fetch);

  void link(const std::string& pin, const fs::path& target) const;
  // Drops a pin that was found damaged, so that it is made again.
  void forget(const std::string& pin);
  // Removes those that nothing links to, and that this server is not about to use.
  void collect();

 private:
  fs::path folder_;
  std::recursive_mutex mutex_;
  std::map<std::string, std::string> known_;  // The pin of each file, by its place, size and time.
  std::map<std::string, Time> wanted_until_;
};

// Gives `from` a second name, or where that cannot be, copies it.
void link_or_copy(const fs::path& from, const fs::path& to);

}  // namespace space::node
