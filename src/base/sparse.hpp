// Files with holes. Every call blocks, and takes time for the data only.
#pragma once

#include <functional>

#include "base/files.hpp"

namespace space {

// Visits the parts of a file that are not holes, in order and in pieces.
void for_each_piece(const Fd& file, const std::function<void(int64_t, std::string_view)>& visit);
// Likewise, but blocks of zeros are left out too, so which bytes it visits depends on them alone.
void for_each_run(const Fd& file, const std::function<void(int64_t, std::string_view)>& visit);
// This, and so every copy below, leaves the disk reserve free. See free_space.hpp.
void write_at(const Fd& file, int64_t offset, std::string_view bytes);

// Writes each part of `from` that is not a hole to the same place in `to`.
void copy_extents(const Fd& from, const Fd& to);
// Shares blocks where the file system can, and otherwise copies all but the holes.
void clone_file(const fs::path& from, const fs::path& to);
// Turns blocks of zeros into holes, where the file system can.
void punch_holes(const fs::path& path);

// Of the content alone: a hole and a block of zeros are the same. It finds accidents, not
// forgeries.
std::string checksum_of(const fs::path& path);
int64_t bytes_on_disk(const fs::path& path);
// The files of a cache that do not fit in `room` beside those with a later modification time. Those
// that end in ".part" are still being written, and are left out.
std::vector<fs::path> least_used(const fs::path& folder, int64_t room);

}  // namespace space
