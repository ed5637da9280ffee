#include "erofs/image.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/sparse.hpp"

namespace space::erofs {

namespace {

// The superblock has only 16 bits for the root's nid, so a new root cannot be appended. It goes in
// the bytes before the superblock, which EROFS leaves for a boot loader. The first slots are left
// out because programs take an inode number of 0 for a deleted entry.
constexpr Nid kRootNid = 2;
constexpr int64_t kRootRoom = kSuperblockOffset - kRootNid * kSlotSize;
// The count of a compact inode has 16 bits.
constexpr int64_t kMaxLinks = 65'535;

Superblock read_superblock(const Fd& file) {
  const off_t size = check(::lseek(file.get(), 0, SEEK_END), "measure the image");
  if (size == 0) return {};
  Superblock superblock{.magic = 0};
  check(::pread(file.get(), &superblock, sizeof(superblock), kSuperblockOffset), "read the image");
  if (superblock.magic != kMagic) throw damaged("it is not EROFS");
  if (superblock.block_bits != kBlockBits || superblock.meta_block != 0 ||
      (superblock.feature_incompat & ~kIncompatZeroPadding) != 0)
    throw Error(Code::failed_precondition,
                "the image below the layer has an EROFS layout that cannot be extended: "
                "import or build it again");
  if (size < superblock.blocks * kBlockSize) throw damaged("it is cut short");
  return superblock;
}

}  // namespace

Totals totals_of(const Fd& image) {
  Totals totals;
  static_assert(sizeof(totals) <= kRootNid * kSlotSize);
  check(::pread(image.get(), &totals, sizeof(totals), 0), "read the image");
  return totals;
}

Image::Image(const Fd& file, std::stop_token stop)
    : file_(file),
      stop_(std::move(stop)),
      superblock_(read_superblock(file)),
      appender_(file, superblock_.blocks * kBlockSize) {}

std::optional<Nid> Image::root() const {
  return superblock_.root_nid == 0 ? std::nullopt : std::optional<Nid>{superblock_.root_nid};
}

Inode Image::inode(Nid nid) const {
  throw_if_stopped();
  return decode_inode(appender_, superblock_, nid);
}

std::string Image::read(const Inode& inode) const {
  return appender_.read(inode.blocks_offset, inode.size_in_blocks()) +
         appender_.read(inode.tail_offset(), inode.tail_size);
}

void Image::read(const Inode& inode, const std::function<void(std::string_view)>& sink) const {
  for (int64_t done = 0; done < inode.size_in_blocks(); done += kMiB)
    sink(appender_.read(inode.blocks_offset + done, std::min(kMiB, inode.size_in_blocks() - done)));
  if (inode.tail_size > 0) sink(appender_.read(inode.tail_offset(), inode.tail_size));
}

Inode Image::add(Attributes attributes, int64_t size, uint32_t links) {
  Inode inode = plan_inode(std::move(attributes), size, links, kBlockSize);
  place(inode, appender_.allocate_record(inode.header_size + inode.tail_size));
  return inode;
}

Inode Image::add_root(Attributes attributes, int64_t size, uint32_t links) {
  Inode inode = plan_inode(std::move(attributes), size, links, kRootRoom);
  if (inode.header_size > kRootRoom)
    throw Error(Code::too_large, "the root folder has over ",
                kRootRoom - sizeof(ExtendedInode) - sizeof(XattrHeader),
                " bytes of extended attributes");
  write_at(file_, kRootNid * kSlotSize, std::string(kRootRoom, '\0'));
  place(inode, kRootNid * kSlotSize);
  superblock_.root_nid = kRootNid;
  return inode;
}

void Image::place(Inode& inode, int64_t offset) {
  throw_if_stopped();
  inode.nid = offset / kSlotSize;
  if (inode.size_in_blocks() > 0)
    inode.blocks_offset = appender_.allocate_blocks(inode.size_in_blocks());
  appender_.write(offset, encode_inode(inode));
  ++superblock_.inodes;
}

void Image::write(const Inode& inode, int64_t offset, std::string_view bytes) {
  throw_if_stopped();
  const int64_t in_blocks =
      std::clamp<int64_t>(inode.size_in_blocks() - offset, 0, std::ssize(bytes));
  if (in_blocks > 0) appender_.write(inode.blocks_offset + offset, bytes.substr(0, in_blocks));
  if (in_blocks < std::ssize(bytes))
    appender_.write(inode.tail_offset() + offset + in_blocks - inode.size_in_blocks(),
                    bytes.substr(in_blocks));
}

void Image::commit(const Totals& totals) {
  appender_.flush();
  check(::ftruncate(file_.get(), appender_.end()), "extend the image");
  settle_links();
  superblock_.blocks = static_cast<uint32_t>(appender_.end() / kBlockSize);
  // The checksum would cover only the first block, and the store checks the whole file.
  superblock_.feature_compat &= ~kCompatChecksum;
  superblock_.checksum = 0;
  write_at(file_, 0, bytes_of(totals));
  write_at(file_, kSuperblockOffset, bytes_of(superblock_));
}

void Image::settle_links() {
  for (const auto& [nid, change] : link_changes_) {
    if (change == 0) continue;
    const Inode changed = inode(nid);
    const int64_t links = changed.links + change;
    if (links <= 0 || S_ISDIR(changed.attributes.mode)) {
      // Root in a VM can read the raw device, so what a layer deletes must really be gone. Zeros
      // are written over the record, because punching part of a block would sync it each time.
      write_at(file_, changed.offset(), std::string(changed.header_size + changed.tail_size, '\0'));
      punch(changed.blocks_offset, round_up(changed.size_in_blocks(), kBlockSize));
      --superblock_.inodes;
    } else if (links > kMaxLinks) {
      throw Error(Code::too_large, "a file in the image has over ", kMaxLinks, " hard links");
    } else if (changed.is_compact) {
      write_at(file_, changed.offset() + int64_t{offsetof(CompactInode, links)},
               bytes_of(static_cast<uint16_t>(links)));
    } else {
      write_at(file_, changed.offset() + int64_t{offsetof(ExtendedInode, links)},
               bytes_of(static_cast<uint32_t>(links)));
    }
  }
}

void Image::punch(int64_t offset, int64_t size) {
  if (size == 0) return;
  check(::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size),
        "erase a deleted file from the image");
}

void Image::throw_if_stopped() const {
  if (stop_.stop_requested()) throw Cancelled{"writing the layer was cancelled"};
}

}  // namespace space::erofs
