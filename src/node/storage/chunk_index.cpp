#include "node/storage/chunk_index.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <thread>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "base/parallel.hpp"
#include "base/time.hpp"
#include "node/storage/extents.hpp"
#include "protocol/codec.hpp"

namespace space::node {
namespace {

constexpr std::string_view kIndexMagic = "SPACE chunks 1\n";
// More than the checkpoints that a sandbox may have, and than the layers that Docker allows.
constexpr size_t kMaxLineage = 128;
constexpr size_t kMaxHeadBytes = 16 * kKiB;

uint64_t xxh3(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

// An index file has the magic line and two sections, the head and the chunks. Each section is a
// checksum and a string.
template <class Value>
void append_section(std::string& out, const Value& value) {
  std::string section;
  protocol::encode(section, value);
  protocol::encode(out, xxh3(section));
  protocol::encode(out, section);
}

template <class Value>
Value take_section(std::string_view& in) {
  const auto checksum = protocol::decode<uint64_t>(in);
  auto section = protocol::decode<std::string_view>(in);
  if (xxh3(section) != checksum) throw Error(Code::failed_precondition, "an index is damaged");
  return protocol::decode<Value>(section);
}

ChunkIndex::Head take_head(std::string_view& in) {
  if (protocol::take(in, kIndexMagic.size()) != kIndexMagic)
    throw Error(Code::failed_precondition, "an index has an unknown format");
  return take_section<ChunkIndex::Head>(in);
}

// Calls `work` for each chunk. Reading waits for the disk, so more threads than CPUs can help.
template <class Work>
void for_each_chunk(const std::vector<Chunk*>& chunks, const Work& work) {
  constexpr size_t kChunksPerThread = 8;
  const size_t most = std::clamp(std::thread::hardware_concurrency(), 4U, 8U);
  parallel_for(chunks.size(), std::min(chunks.size() / kChunksPerThread + 1, most),
               [&](size_t i) { work(*chunks[i]); });
}

// Returns the parent's index without the chunks in which `file` may differ from it. The result is
// empty if the parent or its index is missing or out of date.
ChunkIndex inherit(const Fd& file, const fs::path& parent) {
  const Fd original{::open(parent.c_str(), O_RDONLY | O_CLOEXEC)};
  std::optional<ChunkIndex> index = original ? ChunkIndex::load(parent) : std::nullopt;
  if (!index || index->head.stamp != Stamp::of(original)) return {};
  index->drop_chunks_in(differing_ranges(file, original));
  return std::move(*index);
}

// Returns whether the file was written a short while ago, has not been touched since, and is all in
// the page cache. An older file may have left the cache and been read back, as by a backup. A
// program can restore a file's mtime, but that changes its ctime.
bool is_cached_as_written(const Fd& file) {
  constexpr Duration kMaxAge = 15min;
  struct stat info{};
  check(::fstat(file.get(), &info), "inspect a file");
  if (info.st_ctim.tv_sec != info.st_mtim.tv_sec || info.st_ctim.tv_nsec != info.st_mtim.tv_nsec ||
      now() - Time{info.st_mtim.tv_sec * 1s} > kMaxAge)
    return false;
  void* start = ::mmap(nullptr, info.st_size, PROT_NONE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return false;
  const Defer unmap{[&] { ::munmap(start, info.st_size); }};
  return std::ranges::all_of(data_ranges(file), [&](const Range& data) {
    std::vector<unsigned char> pages(data.size() / kBlockBytes);
    return ::mincore(static_cast<char*>(start) + data.begin, data.size(), pages.data()) == 0 &&
           std::ranges::all_of(pages, [](unsigned char page) { return (page & 1) != 0; });
  });
}

// Changes a damaged file's stamp, so that it is read again at each check. The damage is in the page
// cache by now, where it would pass for what was written.
void distrust(const fs::path& file) { ::utimensat(AT_FDCWD, file.c_str(), nullptr, 0); }

std::optional<std::string> describe_difference(const fs::path& file, const ChunkIndex& stored,
                                               const ChunkIndex& actual) {
  if (actual.head.stamp.size != stored.head.stamp.size)
    return cat(file.filename(), " has ", actual.head.stamp.size, " bytes, and had ",
               stored.head.stamp.size);
  const auto [was, is] =
      std::ranges::mismatch(stored.chunks, actual.chunks, [](const Chunk& a, const Chunk& b) {
        return a.number == b.number && a.checksum == b.checksum;
      });
  const uint32_t first = std::min(was == stored.chunks.end() ? UINT32_MAX : was->number,
                                  is == actual.chunks.end() ? UINT32_MAX : is->number);
  if (first == UINT32_MAX) return std::nullopt;
  return cat(describe_chunk(file, first), " does not match its checksum");
}

}  // namespace

Stamp Stamp::of(const Fd& file) {
  struct stat info{};
  check(::fstat(file.get(), &info), "inspect a file");
  return {info.st_ino, info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec, info.st_size};
}

std::optional<ChunkIndex> ChunkIndex::load(const fs::path& file) {
  try {
    const std::string bytes = read_file(path_for(file));
    std::string_view rest = bytes;
    ChunkIndex index{.head = take_head(rest)};
    index.chunks = take_section<std::vector<Chunk>>(rest);
    return index;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<ChunkIndex::Head> ChunkIndex::load_head(const fs::path& file) {
  const Fd index{::open(path_for(file).c_str(), O_RDONLY | O_CLOEXEC)};
  if (!index) return std::nullopt;
  try {
    std::string bytes(kMaxHeadBytes, '\0');
    bytes.resize(check(::read(index.get(), bytes.data(), bytes.size()), "read an index"));
    std::string_view rest = bytes;
    return take_head(rest);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void ChunkIndex::save(const fs::path& file) const {
  std::string bytes{kIndexMagic};
  append_section(bytes, head);
  append_section(bytes, chunks);
  replace_file(path_for(file), bytes, {.durable = false});
}

void ChunkIndex::drop_chunks_in(const std::vector<Range>& ranges) {
  std::erase_if(chunks, [&](const Chunk& chunk) {
    const auto found =
        std::ranges::upper_bound(ranges, chunk.number * kChunkBytes, {}, &Range::end);
    return found != ranges.end() && found->begin < (chunk.number + 1) * kChunkBytes;
  });
}

std::string ChunkIndex::checksum() const {
  std::string summary;
  protocol::encode(summary, head.stamp.size);
  for (const Chunk& chunk : chunks) {
    protocol::encode(summary, chunk.number);
    protocol::encode(summary, chunk.checksum);
  }
  return sha256_hex(summary).substr(0, 32);
}

int64_t ChunkIndex::bytes() const {
  int64_t total = 0;
  for (const Chunk& chunk : chunks) total += chunk.bytes;
  return total;
}

int64_t ChunkIndex::bytes_shared_with(const std::string& ancestor) const {
  const auto found = std::ranges::find(head.lineage, ancestor);
  if (found == head.lineage.end()) return 0;
  const int64_t generation = head.generation - (head.lineage.end() - found - 1);
  int64_t total = 0;
  for (const Chunk& chunk : chunks) total += chunk.generation <= generation ? chunk.bytes : 0;
  return total;
}

ChunkIndex index_file(const fs::path& file, Hashes hashes, const fs::path& parent,
                      const std::string& name) {
  const ChunkedFile content{file};
  const ChunkIndex inherited = inherit(content.fd(), parent);
  ChunkIndex index{.head = inherited.head};
  index.head.stamp = Stamp::of(content.fd());
  std::vector<std::string>& lineage = index.head.lineage;
  if (!name.empty()) {
    lineage.push_back(name);
    ++index.head.generation;
  }
  if (lineage.size() > kMaxLineage) lineage.erase(lineage.begin());

  for (const uint32_t number : content.numbers()) {
    const auto known = std::ranges::lower_bound(inherited.chunks, number, {}, &Chunk::number);
    const bool is_known = known != inherited.chunks.end() && known->number == number;
    index.chunks.push_back(is_known ? *known
                                    : Chunk{.number = number, .generation = index.head.generation});
  }
  std::vector<Chunk*> unread;
  for (Chunk& chunk : index.chunks) {
    if (chunk.bytes == 0) unread.push_back(&chunk);
  }
  for_each_chunk(unread, [&](Chunk& chunk) {
    const std::string_view packed = content.read(chunk.number);
    chunk.bytes = static_cast<uint32_t>(packed.size());
    chunk.checksum = xxh3(packed);
    if (hashes == Hashes::with_digests) chunk.digest = sha256(packed);
  });
  std::erase_if(index.chunks, [](const Chunk& chunk) { return chunk.bytes == 0; });
  return index;
}

ChunkIndex index_with_digests(const fs::path& file) {
  std::optional<ChunkIndex> stored = ChunkIndex::load(file);
  ChunkIndex index = stored ? std::move(*stored) : index_file(file, Hashes::with_digests);
  std::vector<Chunk*> lacking;
  for (Chunk& chunk : index.chunks) {
    if (chunk.digest.empty()) lacking.push_back(&chunk);
  }
  if (stored && lacking.empty()) return index;
  const ChunkedFile content{file};
  for_each_chunk(lacking, [&](Chunk& chunk) {
    const std::string_view packed = content.read(chunk.number);
    if (xxh3(packed) != chunk.checksum) {
      distrust(file);
      throw Error(Code::failed_precondition, describe_chunk(file, chunk.number), " has changed");
    }
    chunk.digest = sha256(packed);
  });
  index.save(file);
  return index;
}

std::optional<std::string> find_damage(const fs::path& file, Check when,
                                       const std::string& checksum) {
  const Fd opened{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!opened) return cat(file.filename(), " is missing");
  const auto head = ChunkIndex::load_head(file);
  if (!head && checksum.empty()) return std::nullopt;
  if (head && head->stamp == Stamp::of(opened) &&
      (when == Check::if_stamp_differs || is_cached_as_written(opened)))
    return std::nullopt;

  std::optional<ChunkIndex> stored = ChunkIndex::load(file);
  if (stored && !checksum.empty() && stored->checksum() != checksum) stored.reset();
  const ChunkIndex actual = index_file(file, Hashes::checksums);
  if (!stored) {
    if (!checksum.empty() && actual.checksum() != checksum)
      return cat(file.filename(), " does not match its checksum");
    actual.save(file);
    return std::nullopt;
  }
  if (std::optional<std::string> damage = describe_difference(file, *stored, actual)) {
    distrust(file);
    return damage;
  }
  // The file was only copied or touched, as by a backup, so spare the next caller the reading.
  if (std::exchange(stored->head.stamp, actual.head.stamp) != actual.head.stamp) stored->save(file);
  return std::nullopt;
}

std::string describe_chunk(const fs::path& file, uint32_t number) {
  return cat(file.filename(), ", in its chunk at ", number * kChunkBytes / kMiB, " MiB,");
}

}  // namespace space::node
