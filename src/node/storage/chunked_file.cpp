#include "node/storage/chunked_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"

namespace space::node {
namespace {

constexpr int64_t kBlocksPerChunk = kChunkBytes / kBlockBytes;
constexpr size_t kBitmapBytes = kBlocksPerChunk / 8;

}  // namespace

std::vector<uint32_t> ChunkedFile::numbers() const {
  std::vector<uint32_t> numbers;
  for (const Range& data : data_) {
    for (int64_t number = data.begin / kChunkBytes; number * kChunkBytes < data.end; ++number) {
      if (numbers.empty() || numbers.back() != number)
        numbers.push_back(static_cast<uint32_t>(number));
    }
  }
  return numbers;
}

std::string_view ChunkedFile::read(uint32_t number) const {
  thread_local std::string buffer(kChunkBytes + kBitmapBytes, '\0');
  const Range chunk{number * kChunkBytes, (number + 1) * kChunkBytes};
  std::array<uint8_t, kBitmapBytes> bitmap{};
  char* end = buffer.data();
  for (auto data = std::ranges::upper_bound(data_, chunk.begin, {}, &Range::end);
       data != data_.end() && data->begin < chunk.end; ++data) {
    const Range part{std::max(data->begin, chunk.begin), std::min(data->end, chunk.end)};
    char* block = end;
    const ssize_t got = check(::pread(file_.get(), block, part.size(), part.begin), "read");
    std::memset(block + got, 0, part.size() - got);  // The file may end inside a block.
    for (int64_t at = part.begin; at < part.end; at += kBlockBytes, block += kBlockBytes) {
      if (is_zero({block, kBlockBytes})) continue;
      if (block != end) std::memcpy(end, block, kBlockBytes);
      end += kBlockBytes;
      const int64_t bit = (at - chunk.begin) / kBlockBytes;
      bitmap.at(bit / 8) |= 1U << (bit % 8);
    }
  }
  if (end == buffer.data()) return {};
  return {buffer.data(), std::ranges::copy(bitmap, end).out};
}

void write_chunk(const Fd& file, int64_t size, uint32_t number, std::string_view packed) {
  if (packed.size() % kBlockBytes != kBitmapBytes)
    throw Error(Code::failed_precondition, "chunk ", number, " has an impossible size");
  const std::string_view bitmap = packed.substr(packed.size() - kBitmapBytes);
  const auto has_block = [&](int64_t bit) {
    return bit < kBlocksPerChunk && (bitmap[bit / 8] >> (bit % 8) & 1) != 0;
  };
  for (int64_t first = 0; first < kBlocksPerChunk; ++first) {
    int64_t count = 0;
    while (has_block(first + count)) ++count;
    if (count == 0) continue;
    const int64_t offset = number * kChunkBytes + first * kBlockBytes;
    const std::string_view run = packed.substr(0, count * kBlockBytes);
    write_at(file, offset, run.substr(0, std::max<int64_t>(size - offset, 0)));
    packed.remove_prefix(run.size());
    first += count;
  }
}

}  // namespace space::node
