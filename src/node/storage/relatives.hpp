#pragma once

#include "node/storage/chunk_index.hpp"

namespace space::node {

// Returns the few `candidates` that are most likely to have the chunks of a file with this lineage:
// those that have the most ancestors in common with it. Blocks.
std::vector<fs::path> closest_relatives(const std::vector<std::string>& lineage,
                                        const std::vector<fs::path>& candidates);

}  // namespace space::node
