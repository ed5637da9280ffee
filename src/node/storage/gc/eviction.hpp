#pragma once

#include "node/storage/gc/plan.hpp"

namespace space::node {

// How much space the node's caches may take. Blocks that they share with what is kept are free.
struct CacheLimits {
  int64_t copies_bytes = 0;
  int64_t build_cache_bytes = 0;
};

// Returns the objects to evict so that each cache is within its limit, and so that `shortfall` more
// bytes are freed if the caches have that much. The least recently used go first. Blocks.
std::vector<ObjectId> choose_evictions(const Inventory& inventory, const CollectionPlan& plan,
                                       const CacheLimits& limits, int64_t shortfall);

}  // namespace space::node
