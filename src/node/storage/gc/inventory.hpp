#pragma once

#include "node/machines/node_core.hpp"

namespace space::node {

// What a node has stored, and what refers to what.
struct Inventory {
  struct Object {
    std::vector<fs::path> files;
    // A snapshot or a base refers to its image and then to its engine, a layer's note to its image,
    // and an image to the notes of its layers.
    std::vector<ObjectId> references;
    bool is_published = false;   // See LayerNote.
    bool stays_on_node = false;  // See Manifest.
    Time last_used;
  };

  std::map<ObjectId, Object> objects;
  std::set<ObjectId> used_by_sandboxes;
  std::set<ObjectId> system_images;  // The pins of the images that are installed now.
  // The sandboxes and snapshots whose references cannot be read, with the reason.
  std::map<std::string, std::string> unreadable;
};

// Takes inventories. It remembers what it has read, and reads a file again only if that changes.
class InventoryTaker {
 public:
  explicit InventoryTaker(const NodeCore& core) : core_(core) {}

  // Each object's `last_used` is the time at which it was last modified. Blocks.
  Inventory take();

 private:
  struct Known {
    fs::file_time_type modified;
    Inventory::Object object;
  };

  // Returns what `parse` makes of `file`, or nothing if that is missing.
  template <class Parse>
  Inventory::Object read(const fs::path& file, const Parse& parse);
  Inventory::Object describe(const ObjectId& id);

  const NodeCore& core_;
  std::map<fs::path, Known> known_;
  std::map<fs::path, Known> known_before_;
};

}  // namespace space::node
