// Asks the file system where a file's blocks are on its device. A clone shares its original's
// blocks until one of them is written to, so this shows what has changed, and what takes up space,
// without reading any data. Every function blocks.
#pragma once

#include <map>

#include "base/sparse.hpp"

namespace space::node {

// Returns the ranges, in order, in which the two files may differ. Elsewhere they share their
// blocks or both have a hole. If the file system cannot tell, the result covers everything.
std::vector<Range> differing_ranges(const Fd& a, const Fd& b);

// Adds up the space that files take, counting each shared block once.
class SpaceCounter {
 public:
  // Returns the bytes that the file takes and no earlier one shares.
  int64_t add(const Fd& file);

 private:
  // For each device, the disjoint ranges that have been counted, as a map from end to begin.
  std::map<dev_t, std::map<int64_t, int64_t>> counted_;
};

}  // namespace space::node
