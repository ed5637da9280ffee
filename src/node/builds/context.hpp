#pragma once

#include <map>
#include <vector>

#include "node/builds/build_env.hpp"

namespace space::node {

// The files that a caller has sent for COPY to take from, as a tar archive. It is never unpacked on
// the host. Every call blocks.
class BuildContext {
 public:
  // What one COPY takes, in the form that space-packer expects.
  struct Selection {
    std::map<size_t, std::string>
        names;                       // The new name of each entry, by its place in the archive.
    std::vector<std::string> files;  // Those that were named, and not just in a folder that was.
    bool is_one_file = false;
    std::string digest;  // Of names, modes and contents, and not of times.
  };

  BuildContext(fs::path archive, ImageLimits limits);

  // Throws if a source with no wildcard is not there.
  Selection select(const std::vector<std::string>& sources) const;
  void write(const Selection& selection, const fs::path& file) const;

 private:
  struct Item {
    std::string name;
    bool is_folder = false;
    std::string link;  // What a symbolic link points to.
    std::string digest;
  };

  std::string follow_links(std::string name) const;

  fs::path archive_;
  std::vector<Item> items_;
};

}  // namespace space::node
