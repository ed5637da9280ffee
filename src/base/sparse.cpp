#include "base/sparse.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/free_space.hpp"

namespace space {
namespace {

// Calls visit(offset, bytes) for the file's data inside `within`, in order and in pieces.
template <class Visit>
void for_each_piece(const Fd& file, Range within, const Visit& visit) {
  std::string buffer(256 * kKiB, '\0');
  for (const Range& data : data_ranges(file)) {
    const int64_t end = std::min(data.end, within.end);
    for (int64_t at = std::max(data.begin, within.begin); at < end;) {
      const size_t wanted = std::min<size_t>(buffer.size(), end - at);
      const ssize_t got = check(::pread(file.get(), buffer.data(), wanted, at), "read");
      if (got == 0) return;
      visit(at, std::string_view{buffer.data(), static_cast<size_t>(got)});
      at += got;
    }
  }
}

template <class Visit>
void for_each_block(const Fd& file, const Visit& visit) {
  for_each_piece(file, {0, size_of(file)}, [&](int64_t offset, std::string_view piece) {
    for (size_t at = 0; at < piece.size(); at += kBlockBytes)
      visit(offset + at, piece.substr(at, kBlockBytes));
  });
}

// This does not use copy_file_range(2), which fails across file systems.
void copy_range(const Fd& from, Range range, const Fd& to, int64_t at) {
  for_each_piece(from, range, [&](int64_t offset, std::string_view bytes) {
    write_at(to, at + offset - range.begin, bytes);
  });
}

}  // namespace

std::vector<Range> data_ranges(const Fd& file) {
  std::vector<Range> ranges;
  for (off_t at = 0;; at = ranges.back().end) {
    at = ::lseek(file.get(), at, SEEK_DATA);
    if (at < 0 && errno == ENXIO) return ranges;
    const off_t hole = check(::lseek(file.get(), check(at, "find data"), SEEK_HOLE), "find a hole");
    ranges.push_back({at - at % kBlockBytes, (hole + kBlockBytes - 1) / kBlockBytes * kBlockBytes});
  }
}

bool is_zero(std::string_view bytes) {
  return bytes[0] == '\0' && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

int64_t size_of(const Fd& file) {
  struct stat info{};
  check(::fstat(file.get(), &info), "inspect a file");
  return info.st_size;
}

std::string read_up_to(const Fd& file, int64_t offset, size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(check(::pread(file.get(), bytes.data(), count, offset), "read a file"));
  return bytes;
}

void write_at(const Fd& file, int64_t offset, std::string_view bytes) {
  account_for_write(file, std::ssize(bytes));
  while (!bytes.empty()) {
    const ssize_t done = check(::pwrite(file.get(), bytes.data(), bytes.size(), offset), "write");
    bytes.remove_prefix(done);
    offset += done;
  }
}

void copy_extents(const Fd& from, const Fd& to) { copy_range(from, {0, size_of(from)}, to, 0); }

void clone_file(const fs::path& from, const fs::path& to) {
  const Fd source = open_file(from, O_RDONLY);
  const Fd target = open_file(to, O_WRONLY | O_CREAT | O_EXCL);
  if (::ioctl(target.get(), FICLONE, source.get()) == 0) return;
  check(::ftruncate(target.get(), size_of(source)), "size ", to);
  copy_extents(source, target);
}

void clone_range(const Fd& from, Range range, const Fd& to, int64_t at) {
  const file_clone_range request{.src_fd = from.get(),
                                 .src_offset = static_cast<uint64_t>(range.begin),
                                 .src_length = static_cast<uint64_t>(range.size()),
                                 .dest_offset = static_cast<uint64_t>(at)};
  if (::ioctl(to.get(), FICLONERANGE, &request) < 0) copy_range(from, range, to, at);
}

void link_or_copy(const fs::path& from, const fs::path& to) {
  if (link_file(from, to)) return;
  clone_file(from, to);
  fs::permissions(to, fs::status(from).permissions());
}

void punch_holes(const fs::path& path) {
  const Fd file = open_file(path, O_RDWR);
  int64_t start = 0;
  int64_t end = 0;
  const auto punch = [&] {
    if (end > start)
      ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, end - start);
  };
  for_each_block(file, [&](int64_t offset, std::string_view block) {
    if (!is_zero(block)) return;
    if (offset != end) {
      punch();
      start = offset;
    }
    end = offset + std::ssize(block);
  });
  punch();
}

std::string checksum_of(const fs::path& path) {
  const Fd file = open_file(path, O_RDONLY);
  XXH3_state_t state{};
  XXH3_128bits_reset_withSeed(&state, size_of(file));
  for_each_block(file, [&](int64_t offset, std::string_view block) {
    if (is_zero(block)) return;
    const std::array<uint64_t, 2> entry{static_cast<uint64_t>(offset),
                                        XXH3_64bits(block.data(), block.size())};
    XXH3_128bits_update(&state, entry.data(), sizeof(entry));
  });
  XXH128_canonical_t digest{};
  XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(&state));
  return to_hex({reinterpret_cast<const char*>(digest.digest), sizeof(digest.digest)});
}

int64_t bytes_on_disk(const fs::path& path) {
  struct stat info{};
  check(::stat(path.c_str(), &info), "inspect ", path);
  return info.st_blocks * 512;
}

}  // namespace space
