#include "erofs/appender.hpp"

#include <fcntl.h>

#include <limits>

#include "base/sparse.hpp"
#include "erofs/format.hpp"

namespace space::erofs {

namespace {

constexpr int64_t kBufferSize = 4 * kMiB;
// A longer run of unwritten bytes, as in a sparse file, stays a hole in the image.
constexpr int64_t kMaxZeroFill = 256 * kKiB;
constexpr int64_t kMaxImageSize = kBlockSize * std::numeric_limits<uint32_t>::max();

}  // namespace

int64_t Appender::allocate_blocks(int64_t size) {
  if (size > kMaxImageSize - end_)
    throw Error(Code::too_large, "the image would be larger than the 16 TiB that EROFS allows");
  return std::exchange(end_, end_ + round_up(size, kBlockSize));
}

int64_t Appender::allocate_record(int64_t size) {
  size = round_up(size, kSlotSize);
  int64_t offset = 0;
  int64_t room = 0;
  // Taking the smallest gap that fits keeps the large ones for the tails that need them.
  if (const auto gap = gaps_.lower_bound(size); gap != gaps_.end()) {
    std::tie(room, offset) = *gap;
    gaps_.erase(gap);
  } else {
    offset = allocate_blocks(size);
    room = end_ - offset;
  }
  if (room > size) gaps_.emplace(room - size, offset + size);
  return offset;
}

void Appender::write(int64_t offset, std::string_view bytes) {
  if (offset < buffer_offset_) return write_at(file_, offset, bytes);
  if (offset < buffer_end()) {
    buffer_.replace(offset - buffer_offset_, bytes.size(), bytes);
    return;
  }
  if (std::ssize(buffer_) >= kBufferSize || offset - buffer_end() > kMaxZeroFill) {
    flush();
    buffer_offset_ = offset;
  }
  buffer_.resize(offset - buffer_offset_);
  buffer_ += bytes;
}

std::string Appender::read(int64_t offset, int64_t size) const {
  if (offset < 0 || size < 0 || size > end_ - offset) throw damaged("it points past its end");
  std::string bytes(size, '\0');
  check(::pread(file_.get(), bytes.data(), bytes.size(), offset), "read the image");
  const int64_t first = std::max(offset, buffer_offset_);
  if (const int64_t count = std::min(offset + size, buffer_end()) - first; count > 0)
    bytes.replace(first - offset, count, buffer_, first - buffer_offset_, count);
  return bytes;
}

void Appender::flush() {
  if (buffer_.empty()) return;
  write_at(file_, buffer_offset_, buffer_);
  // Start the writeback now, so that little is left to wait for when the image is synced.
  ::sync_file_range(file_.get(), buffer_offset_, std::ssize(buffer_), SYNC_FILE_RANGE_WRITE);
  buffer_offset_ = buffer_end();
  buffer_.clear();
  // Filling these gaps would take small writes, and would scatter the inodes of one directory.
  gaps_.clear();
}

}  // namespace space::erofs
