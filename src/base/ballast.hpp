// The ballast is a file that only takes up space in the data folder. If another program fills the
// file system, the server shrinks the ballast, so that it can still start and record a delete. It
// shrinks it a little at a time, because that program would take whatever is freed.
#pragma once

#include "base/files.hpp"

namespace space {

// Brings the ballast back to its full size, if that leaves the disk reserve free. Blocks.
void refill_ballast(const fs::path& data_dir);
// Frees `bytes` of the ballast, if the file system has less than that free. Blocks.
void draw_on_ballast(const fs::path& data_dir, int64_t bytes);

}  // namespace space
