#pragma once

#include <map>
#include <vector>

#include "node/builds/build_env.hpp"
#include "tar/patterns.hpp"

namespace space::node {

// A build context: the tar archive of files that a client has uploaded for COPY and ADD to read. It
// is never unpacked on the host. Every method blocks.
class BuildContext {
 public:
  // The entries that one COPY instruction selects, in the form that space-packer expects.
  struct Selection {
    // The new name of each selected entry, by its index in the archive.
    std::map<size_t, std::string> names;
    // The files that a source matched directly, and not through a folder that contains them.
    std::vector<std::string> files;
    bool is_one_file = false;
    std::string digest;  // Covers names, modes and contents, but not timestamps.
  };

  BuildContext(fs::path archive, ImageLimits limits);

  // Returns the entries that `sources` match. Throws if a source without a wildcard matches
  // nothing.
  Selection select(const std::vector<std::string>& sources, const tar::CopyRules& rules) const;
  // Writes the selected entries to `file` as a new tar archive.
  void write(const Selection& selection, const fs::path& file) const;

 private:
  struct Item {
    std::string name;
    bool is_folder = false;
    std::string link;  // The target, if the entry is a symbolic link.
    std::string digest;
  };

  std::string follow_links(std::string name) const;

  fs::path archive_;
  std::vector<Item> items_;
};

}  // namespace space::node
