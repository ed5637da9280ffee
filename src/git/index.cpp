#include "git/index.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>

namespace space::git {
namespace {

constexpr size_t kHeaderBytes = 12;
constexpr size_t kStatBytes = 40;
constexpr size_t kExtendedFlag = 0x4000;
constexpr size_t kLengthMask = 0xfff;
// Version 4 stores only how a path differs from the one before, so a small index can expand a lot.
constexpr size_t kMaxPathBytes = size_t{64} << 20;

size_t big_endian(std::string_view bytes) {
  size_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

// Reads one of git's numbers of variable length, and moves `at` past it.
size_t read_varint(std::string_view bytes, size_t& at) {
  size_t number = 0;
  while (at < bytes.size()) {
    const auto byte = static_cast<uint8_t>(bytes[at++]);
    number = number << 7 | (byte & 0x7f);
    if (byte < 0x80) break;
    ++number;
  }
  return number;
}

std::optional<std::vector<std::string>> read_entries(std::string_view index, size_t hash_bytes) {
  const bool is_compressed = big_endian(index.substr(4, 4)) == 4;
  std::vector<std::string> paths;
  std::string path;
  size_t start = kHeaderBytes;
  size_t total = 0;
  for (size_t left = big_endian(index.substr(8, 4)); left > 0; --left) {
    size_t at = start + kStatBytes + hash_bytes;
    if (at > index.size()) return std::nullopt;
    const size_t flags = big_endian(index.substr(at, 2));
    at += (flags & kExtendedFlag) != 0 ? 4 : 2;
    const size_t dropped = is_compressed ? read_varint(index, at) : path.size();
    const size_t end = index.find('\0', at);
    if (end == std::string_view::npos || dropped > path.size()) return std::nullopt;
    path.replace(path.size() - dropped, dropped, index.substr(at, end - at));
    total += path.size();
    if (std::min(path.size(), kLengthMask) != (flags & kLengthMask) || total > kMaxPathBytes)
      return std::nullopt;
    paths.push_back(path);
    // The older versions pad each entry to a multiple of eight bytes.
    start = is_compressed ? end + 1 : start + ((end - start + 8) & ~size_t{7});
  }
  return paths;
}

}  // namespace

std::vector<std::string> tracked_paths(std::string_view index) {
  if (index.size() < kHeaderBytes || !index.starts_with("DIRC")) return {};
  // An index does not say whether its hashes are SHA-1 or SHA-256, but only one of the two fits.
  for (const size_t hash_bytes : {20, 32}) {
    if (auto paths = read_entries(index, hash_bytes)) return std::move(*paths);
  }
  return {};
}

}  // namespace space::git
