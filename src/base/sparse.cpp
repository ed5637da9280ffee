#include "base/sparse.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <map>

#include "base/error.hpp"
#include "base/free_space.hpp"

namespace space {
namespace {

constexpr int64_t kBlockBytes = 4 * kKiB;

bool is_zero(std::string_view block) {
  return block[0] == '\0' && std::memcmp(block.data(), block.data() + 1, block.size() - 1) == 0;
}

template <class Visit>
void for_each_block(const Fd& file, const Visit& visit) {
  for_each_piece(file, [&](int64_t offset, std::string_view piece) {
    for (size_t at = 0; at < piece.size(); at += kBlockBytes)
      visit(offset + at, piece.substr(at, kBlockBytes));
  });
}

}  // namespace

void for_each_piece(const Fd& file, const std::function<void(int64_t, std::string_view)>& visit) {
  std::string buffer(256 * kKiB, '\0');
  for (off_t at = 0;;) {
    at = ::lseek(file.get(), at, SEEK_DATA);
    if (at < 0 && errno == ENXIO) return;
    const off_t hole = ::lseek(file.get(), check(at, "find data"), SEEK_HOLE);
    // Round out to whole 4 KiB blocks, even if the file system uses smaller ones.
    const off_t end = (check(hole, "find a hole") + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
    for (at -= at % kBlockBytes; at < end;) {
      const size_t wanted = std::min<size_t>(buffer.size(), end - at);
      const ssize_t got = check(::pread(file.get(), buffer.data(), wanted, at), "read");
      if (got == 0) return;
      visit(at, {buffer.data(), static_cast<size_t>(got)});
      at += got;
    }
  }
}

void for_each_nonzero_run(const Fd& file,
                          const std::function<void(int64_t, std::string_view)>& visit) {
  for_each_piece(file, [&](int64_t offset, std::string_view piece) {
    for (size_t start = 0, end = 0; start < piece.size(); start = end += kBlockBytes) {
      while (end < piece.size() && !is_zero(piece.substr(end, kBlockBytes))) end += kBlockBytes;
      if (end > start) visit(offset + start, piece.substr(start, end - start));
    }
  });
}

void write_at(const Fd& file, int64_t offset, std::string_view bytes) {
  require_free_space(file, std::ssize(bytes));
  check(::lseek(file.get(), offset, SEEK_SET), "seek");
  write_all(file.get(), bytes);
}

// This does not use copy_file_range(2), which fails across file systems.
void copy_extents(const Fd& from, const Fd& to) {
  for_each_piece(from,
                 [&](int64_t offset, std::string_view bytes) { write_at(to, offset, bytes); });
}

void clone_file(const fs::path& from, const fs::path& to) {
  const Fd source = open_file(from, O_RDONLY);
  const Fd target = open_file(to, O_WRONLY | O_CREAT | O_EXCL);
  if (::ioctl(target.get(), FICLONE, source.get()) == 0) return;
  check(::ftruncate(target.get(), ::lseek(source.get(), 0, SEEK_END)), "size ", to);
  copy_extents(source, target);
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
  XXH3_128bits_reset_withSeed(&state, ::lseek(file.get(), 0, SEEK_END));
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

std::vector<fs::path> files_to_evict(const fs::path& folder, int64_t room) {
  std::multimap<time_t, std::pair<fs::path, int64_t>, std::greater<>> newest_first;
  for (const fs::path& file : fs::directory_iterator{folder}) {
    if (struct stat info{}; file.extension() != ".part" && ::stat(file.c_str(), &info) == 0)
      newest_first.emplace(info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000,
                           std::pair{file, info.st_blocks * 512});
  }
  std::vector<fs::path> excess;
  for (const auto& [time, file] : newest_first) {
    room -= file.second;
    if (room < 0) excess.push_back(file.first);
  }
  return excess;
}

int64_t bytes_on_disk(const fs::path& path) {
  struct stat info{};
  check(::stat(path.c_str(), &info), "inspect ", path);
  return info.st_blocks * 512;
}

}  // namespace space
