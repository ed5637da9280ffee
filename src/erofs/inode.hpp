#pragma once

#include <string>

#include "erofs/appender.hpp"
#include "erofs/format.hpp"

namespace space::erofs {

struct Attributes {
  uint16_t mode = 0;  // Includes the file's type.
  uint32_t uid = 0;
  uint32_t gid = 0;
  int64_t mtime = 0;
  uint32_t mtime_nsec = 0;
  uint32_t device = 0;
  std::string xattrs;  // A sequence of XattrEntry, as it is stored.
};

// A file, and where its parts are in the image. Its record holds the inode proper, the extended
// attributes and, if there is room, the tail: the content after the last whole block.
struct Inode {
  Attributes attributes;
  uint32_t links = 1;
  int64_t size = 0;

  Nid nid = 0;
  bool is_compact = false;
  int64_t header_size = 0;  // The size of the record without the tail.
  int64_t tail_size = 0;
  int64_t blocks_offset = 0;

  int64_t offset() const { return static_cast<int64_t>(nid) * kSlotSize; }
  int64_t tail_offset() const { return offset() + header_size; }
  int64_t size_in_blocks() const { return size - tail_size; }
};

// Returns a new inode that has no place yet. It has a tail if the record then fits in `room` bytes.
Inode plan_inode(Attributes attributes, int64_t size, uint32_t links, int64_t room);
// Returns the record of a new inode, without the tail.
std::string encode_inode(const Inode& inode);
Inode decode_inode(const Appender& image, const Superblock& superblock, Nid nid);

}  // namespace space::erofs
