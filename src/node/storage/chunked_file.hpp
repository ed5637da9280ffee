#pragma once

#include "base/sparse.hpp"

namespace space::node {

// Files are hashed, uploaded and downloaded in chunks of this size, numbered from 0.
constexpr int64_t kChunkBytes = 1 * kMiB;

// Reads a file that no longer changes, chunk by chunk. Every method blocks, and is thread-safe.
//
// A chunk is read in packed form: its blocks that are not all zeros, followed by a bitmap that says
// which blocks those are. The form depends only on the content, and not on where the holes are.
class ChunkedFile {
 public:
  explicit ChunkedFile(const fs::path& path)
      : file_(open_file(path, O_RDONLY)), data_(data_ranges(file_)) {}

  const Fd& fd() const { return file_; }
  // Returns the numbers of the chunks that are not entirely a hole, in order.
  std::vector<uint32_t> numbers() const;
  // Returns a packed chunk, or "" if it has only zeros. The result is valid until this thread reads
  // another chunk.
  std::string_view read(uint32_t number) const;

 private:
  Fd file_;
  std::vector<Range> data_;
};

// Writes a packed chunk into a file that has a hole in its place, and that is `size` bytes long.
void write_chunk(const Fd& file, int64_t size, uint32_t number, std::string_view packed);

}  // namespace space::node
