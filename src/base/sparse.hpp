// Operations on sparse files. Every call blocks, for a time that depends on the amount of data and
// not on the size of the holes.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace space {

// The bytes of a file from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

constexpr int64_t kBlockBytes = 4 * kKiB;

// Returns the parts of the file that are not holes, in order, rounded out to whole blocks.
std::vector<Range> data_ranges(const Fd& file);
bool is_zero(std::string_view bytes);
int64_t size_of(const Fd& file);

// Returns `count` bytes from `offset`, or fewer if the file ends first.
std::string read_up_to(const Fd& file, int64_t offset, size_t count);
// Writes `bytes` at `offset`, or throws if that would use the disk reserve (see free_space.hpp).
// The copy functions below write through this one, so they respect the reserve too.
void write_at(const Fd& file, int64_t offset, std::string_view bytes);

// Copies the data of `from` to the same offsets in `to`, skipping the holes.
void copy_extents(const Fd& from, const Fd& to);
// Makes a reflink copy if the file system supports that, and otherwise a sparse copy.
void clone_file(const fs::path& from, const fs::path& to);
// Puts `range` of `from` at the offset `at` in `to`, which must have a hole there. It shares the
// blocks if the file system can, and otherwise copies them.
void clone_range(const Fd& from, Range range, const Fd& to, int64_t at);
// Creates `to` as a hard link to `from`, or as a copy if a link is impossible.
void link_or_copy(const fs::path& from, const fs::path& to);
// Turns blocks of zeros into holes, where the file system can.
void punch_holes(const fs::path& path);

// Returns a checksum of the file's content, in which a hole equals a block of zeros. The hash
// (XXH3) is not cryptographic: it detects corruption, but not tampering.
std::string checksum_of(const fs::path& path);
int64_t bytes_on_disk(const fs::path& path);

}  // namespace space
