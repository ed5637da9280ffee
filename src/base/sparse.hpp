// Operations on sparse files. Every call blocks, for a time that depends on the amount of data and
// not on the size of the holes.
#pragma once

#include <functional>

#include "base/files.hpp"

namespace space {

// Calls visit(offset, bytes) for the file's data, in order and in pieces, skipping the holes.
void for_each_piece(const Fd& file, const std::function<void(int64_t, std::string_view)>& visit);
// Like `for_each_piece`, but also skips blocks of zeros. The bytes that are visited therefore
// depend only on the content, and not on where the holes are.
void for_each_nonzero_run(const Fd& file,
                          const std::function<void(int64_t, std::string_view)>& visit);
// Writes `bytes` at `offset`, or throws if that would use the disk reserve (see free_space.hpp).
// The copy functions below write through this one, so they respect the reserve too.
void write_at(const Fd& file, int64_t offset, std::string_view bytes);

// Copies the data of `from` to the same offsets in `to`, skipping the holes.
void copy_extents(const Fd& from, const Fd& to);
// Makes a reflink copy if the file system supports that, and otherwise a sparse copy.
void clone_file(const fs::path& from, const fs::path& to);
// Turns blocks of zeros into holes, where the file system can.
void punch_holes(const fs::path& path);

// Returns a checksum of the file's content, in which a hole equals a block of zeros. The hash
// (XXH3) is not cryptographic: it detects corruption, but not tampering.
std::string checksum_of(const fs::path& path);
int64_t bytes_on_disk(const fs::path& path);
// Returns the files to evict so that a cache folder fits in `room` bytes. The most recently
// modified files are kept. Files that end in ".part" are still being written and are ignored.
std::vector<fs::path> files_to_evict(const fs::path& folder, int64_t room);

}  // namespace space
