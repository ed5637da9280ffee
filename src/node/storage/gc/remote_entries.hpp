#pragma once

#include "node/api/callbacks.hpp"
#include "node/storage/remote/remote_store.hpp"

namespace space::node {

// Removes those of `entries` that nothing wants. `wanted` must have been read after they were
// listed. An entry's name is never used again once its owner has gone or its day is past, so no
// upload can be relying on one that is removed. Blocks.
void remove_unwanted_entries(RemoteStore& remote, const std::set<std::string>& entries,
                             const WantedObjects& wanted);

}  // namespace space::node
