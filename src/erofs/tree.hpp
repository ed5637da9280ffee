#pragma once

#include <map>
#include <memory>
#include <vector>

#include "erofs/image.hpp"

namespace space::erofs {

// Returns the parent and the last component of a path.
inline std::pair<std::string_view, std::string_view> split_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {{}, path};
  return {path.substr(0, slash), path.substr(slash + 1)};
}

// The names of an image, while one layer changes them. Only the directories that the layer visits
// are in memory. Paths are as tar::clean_name returns them. Symbolic links among a path's parents
// are resolved inside the image, and the last component is never followed.
class Tree {
 public:
  explicit Tree(Image& image);

  bool contains(std::string_view path);

  // These create missing parents, and replace whatever has the name. A directory that replaces a
  // directory keeps its entries.
  void add_directory(std::string_view path, Attributes attributes);
  void add_file(std::string_view path, Nid nid, FileType type);
  void add_hard_link(std::string_view path, std::string_view target);

  // These remove only what lower layers have put at `path`, or inside it. So their place among the
  // layer's entries does not matter.
  void white_out(std::string_view path);
  void make_opaque(std::string_view path);

  // Appends the directories that have changed, and their ancestors, to the image.
  void write();

 private:
  struct Directory;
  struct Node {
    Nid nid = 0;  // A new directory has none until it is written.
    FileType type = FileType::directory;
    bool is_in_layer = false;  // The layer has this entry, or one inside it.
    std::unique_ptr<Directory> directory;
  };
  using Entries = std::map<std::string, Node, std::less<>>;
  struct Directory {
    Attributes attributes;
    Entries entries;
    bool is_changed = false;
    bool has_lower_attributes = false;
    bool has_lower_entries = false;
  };
  enum class Missing : uint8_t { create, give_up };

  Directory* resolve(std::string_view path, Missing missing);
  Directory& open(Node& node);
  Node& put(Directory& parent, std::string_view name, Node node);
  Node new_directory();
  void release(Node& node);
  Entries::iterator remove_lower(Directory& parent, Entries::iterator entry);
  void remove_lower_entries(Directory& directory);
  static bool propagate_changes(Node& node);
  void write_directory(Node& node, std::optional<Nid> parent);
  void charge(size_t bytes);

  Image& image_;
  size_t memory_ = 0;
  Node root_;
};

}  // namespace space::erofs
