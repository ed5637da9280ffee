#pragma once

#include "node/api/callbacks.hpp"
#include "node/storage/gc/inventory.hpp"

namespace space::node {

// The mark phase of a collection: the class of each object on the node. The lists of caches are in
// the order of their last use, newest first.
struct CollectionPlan {
  std::vector<ObjectId> garbage;
  std::vector<ObjectId> kept;
  // What can be made or fetched again. An image or a snapshot in this list may be evicted only once
  // the blob store is known to have it.
  std::vector<ObjectId> copies;
  std::vector<ObjectId> build_cache;
};

// `in_use` must include everything that has had a lease since before the inventory was taken, and
// `wanted` must have been read after it. Then nothing that is about to be used counts as garbage.
CollectionPlan plan_collection(const Inventory& inventory, const WantedObjects& wanted,
                               const std::set<ObjectId>& in_use, bool has_remote);

}  // namespace space::node
