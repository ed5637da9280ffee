// The on-disk structures of EROFS, as far as uncompressed images use them. All numbers are
// little-endian, as on the only architecture that we run on.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.hpp"

namespace space::erofs {

constexpr uint32_t kMagic = 0xE0F5E1E2;
constexpr uint8_t kBlockBits = 12;
constexpr int64_t kBlockSize = 1 << kBlockBits;
constexpr int64_t kSuperblockOffset = 1024;
constexpr size_t kMaxNameLength = 255;

// An inode's number, which is also its offset in the image, in slots.
using Nid = uint64_t;
constexpr int64_t kSlotSize = 32;

constexpr uint32_t kCompatChecksum = 1;
constexpr uint32_t kCompatMtime = 2;
// This feature concerns only compressed files, but mkfs.erofs may set it in any image.
constexpr uint32_t kIncompatZeroPadding = 1;

struct Superblock {
  uint32_t magic = kMagic;
  uint32_t checksum = 0;
  uint32_t feature_compat = kCompatMtime;
  uint8_t block_bits = kBlockBits;
  uint8_t extra_slots = 0;
  uint16_t root_nid = 0;
  uint64_t inodes = 0;
  int64_t build_time = 0;  // The modification time of every compact inode.
  uint32_t build_time_nsec = 0;
  uint32_t blocks = 1;
  uint32_t meta_block = 0;
  uint32_t xattr_block = 0;
  // This is the same in every image, so that equal layers give equal files.
  std::array<uint8_t, 16> uuid{0, 0, 0, 0, 0, 0, 0x40, 0, 0x80};
  std::array<char, 16> volume_name{};
  uint32_t feature_incompat = 0;
  std::array<uint8_t, 44> unused{};
};
static_assert(sizeof(Superblock) == 128);

// The bits of an inode's `format`. Without kFormatInline, all of its content is in whole blocks.
constexpr uint16_t kFormatExtended = 1;
constexpr uint16_t kFormatInline = 4;

struct CompactInode {
  uint16_t format;
  uint16_t xattr_count;
  uint16_t mode;
  uint16_t links;
  uint32_t size;
  uint32_t unused;
  uint32_t block_or_device;
  uint32_t serial;
  uint16_t uid;
  uint16_t gid;
  uint32_t unused_too;
};
static_assert(sizeof(CompactInode) == 32);

struct ExtendedInode {
  uint16_t format;
  uint16_t xattr_count;
  uint16_t mode;
  uint16_t unused;
  int64_t size;
  uint32_t block_or_device;
  uint32_t serial;
  uint32_t uid;
  uint32_t gid;
  int64_t mtime;
  uint32_t mtime_nsec;
  uint32_t links;
  std::array<uint8_t, 16> unused_too;
};
static_assert(sizeof(ExtendedInode) == 64);

// This follows an inode that has extended attributes. After it come the 32-bit ids of the
// attributes that the inode shares with others, and then its own attributes.
struct XattrHeader {
  uint32_t name_filter;
  uint8_t shared_count;
  std::array<uint8_t, 7> unused;
};
static_assert(sizeof(XattrHeader) == 12);

// The name and the value follow, padded to a multiple of kXattrAlignment.
struct XattrEntry {
  uint8_t name_length;
  uint8_t prefix;
  uint16_t value_size;
};
constexpr int64_t kXattrAlignment = 4;

enum class FileType : uint8_t { regular = 1, directory, character, block, fifo, socket, symlink };

// A block of a directory is an array of these, followed by the names.
struct [[gnu::packed]] Dirent {
  Nid nid;
  uint16_t name_offset;
  FileType type;
  uint8_t unused;
};
static_assert(sizeof(Dirent) == 12);

constexpr int64_t round_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

inline Error damaged(std::string_view problem) {
  return Error(Code::internal, "the image below the layer is damaged: ", problem);
}

template <class Struct>
std::string_view bytes_of(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <class Struct>
Struct load(std::string_view bytes, size_t offset = 0) {
  if (offset + sizeof(Struct) > bytes.size()) throw damaged("a structure is cut short");
  Struct value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

}  // namespace space::erofs
