#include "erofs/inode.hpp"

#include <sys/stat.h>

namespace space::erofs {

namespace {

bool is_device(uint16_t mode) { return S_ISCHR(mode) || S_ISBLK(mode); }

// An inode's `xattr_count` counts the header as one unit, and the rest in units of the alignment.
int64_t xattr_area_size(uint16_t count) {
  return count == 0 ? 0 : int64_t{sizeof(XattrHeader)} + (count - 1) * kXattrAlignment;
}

ExtendedInode extend(const CompactInode& compact, const Superblock& superblock) {
  return {.format = compact.format,
          .xattr_count = compact.xattr_count,
          .mode = compact.mode,
          .size = compact.size,
          .block_or_device = compact.block_or_device,
          .uid = compact.uid,
          .gid = compact.gid,
          .mtime = superblock.build_time,
          .mtime_nsec = superblock.build_time_nsec,
          .links = compact.links};
}

// Returns all of an inode's attributes, with copies of those that it shares.
std::string gather_xattrs(const Appender& image, const Superblock& superblock,
                          std::string_view area) {
  if (area.empty()) return {};
  std::string xattrs;
  size_t at = sizeof(XattrHeader);
  for (int left = load<XattrHeader>(area).shared_count; left > 0; --left, at += sizeof(uint32_t)) {
    const int64_t offset =
        superblock.xattr_block * kBlockSize + load<uint32_t>(area, at) * kXattrAlignment;
    const auto entry = load<XattrEntry>(image.read(offset, sizeof(XattrEntry)));
    const int64_t size = int64_t{sizeof(entry)} + entry.name_length + entry.value_size;
    xattrs += image.read(offset, round_up(size, kXattrAlignment));
  }
  return xattrs.append(area.substr(at));
}

}  // namespace

Inode plan_inode(Attributes attributes, int64_t size, uint32_t links, int64_t room) {
  Inode inode{.attributes = std::move(attributes), .links = links, .size = size};
  inode.header_size = sizeof(ExtendedInode);
  if (const std::string& xattrs = inode.attributes.xattrs; !xattrs.empty())
    inode.header_size += int64_t{sizeof(XattrHeader)} + std::ssize(xattrs);
  if (inode.header_size + size % kBlockSize <= room) inode.tail_size = size % kBlockSize;
  return inode;
}

std::string encode_inode(const Inode& inode) {
  const Attributes& attributes = inode.attributes;
  const std::string& xattrs = attributes.xattrs;
  const ExtendedInode stored{
      .format = static_cast<uint16_t>(kFormatExtended | (inode.tail_size > 0 ? kFormatInline : 0)),
      .xattr_count =
          static_cast<uint16_t>(xattrs.empty() ? 0 : 1 + xattrs.size() / kXattrAlignment),
      .mode = attributes.mode,
      .size = inode.size,
      .block_or_device = is_device(attributes.mode)
                             ? attributes.device
                             : static_cast<uint32_t>(inode.blocks_offset / kBlockSize),
      .serial = static_cast<uint32_t>(inode.nid),
      .uid = attributes.uid,
      .gid = attributes.gid,
      .mtime = attributes.mtime,
      .mtime_nsec = attributes.mtime_nsec,
      .links = inode.links};
  return xattrs.empty() ? cat(bytes_of(stored))
                        : cat(bytes_of(stored), bytes_of(XattrHeader{}), xattrs);
}

Inode decode_inode(const Appender& image, const Superblock& superblock, Nid nid) {
  if (nid >= static_cast<Nid>(image.end() / kSlotSize)) throw damaged("an inode is past its end");
  Inode inode{.nid = nid};
  const auto compact = load<CompactInode>(image.read(inode.offset(), sizeof(CompactInode)));
  if ((compact.format & ~(kFormatExtended | kFormatInline)) != 0)
    throw damaged("it has a compressed or chunked file");
  inode.is_compact = (compact.format & kFormatExtended) == 0;
  inode.header_size = inode.is_compact ? sizeof(CompactInode) : sizeof(ExtendedInode);
  const ExtendedInode stored =
      inode.is_compact ? extend(compact, superblock)
                       : load<ExtendedInode>(image.read(inode.offset(), inode.header_size));
  const std::string area = image.read(inode.tail_offset(), xattr_area_size(stored.xattr_count));
  inode.header_size += std::ssize(area);
  inode.attributes = {.mode = stored.mode,
                      .uid = stored.uid,
                      .gid = stored.gid,
                      .mtime = stored.mtime,
                      .mtime_nsec = stored.mtime_nsec,
                      .device = is_device(stored.mode) ? stored.block_or_device : 0,
                      .xattrs = gather_xattrs(image, superblock, area)};
  inode.links = stored.links;
  inode.size = stored.size;
  if ((stored.format & kFormatInline) != 0) inode.tail_size = inode.size % kBlockSize;
  if (inode.size_in_blocks() > 0) inode.blocks_offset = stored.block_or_device * kBlockSize;
  return inode;
}

}  // namespace space::erofs
