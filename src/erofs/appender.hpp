#pragma once

#include <map>
#include <string>

#include "base/files.hpp"

namespace space::erofs {

// Allocates room at the end of an image file, and gathers the writes to it into large ones.
class Appender {
 public:
  // `end` is the size of the image so far, in whole blocks.
  Appender(const Fd& file, int64_t end) : file_(file), end_(end), buffer_offset_(end) {}

  // These return the offset of new room for `size` bytes. It reads as zeros until it is written.
  int64_t allocate_blocks(int64_t size);
  // A record shares a block with other records. It crosses no block boundary if it fits in a block.
  int64_t allocate_record(int64_t size);

  // Each byte of new room may be written once before `flush`.
  void write(int64_t offset, std::string_view bytes);
  std::string read(int64_t offset, int64_t size) const;
  void flush();

  int64_t end() const { return end_; }

 private:
  int64_t buffer_end() const { return buffer_offset_ + std::ssize(buffer_); }

  const Fd& file_;
  int64_t end_;
  int64_t buffer_offset_;
  std::string buffer_;
  // The offsets of the unused ends of blocks that hold records, by their size.
  std::multimap<int64_t, int64_t> gaps_;
};

}  // namespace space::erofs
