#include "node/storage/extents.hpp"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "base/error.hpp"

namespace space::node {
namespace {

// A run of a file's data that is contiguous on the device.
struct Extent {
  Range range;
  int64_t physical = 0;
  uint32_t flags = 0;

  bool has_address() const {
    return (flags & (FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_NOT_ALIGNED)) == 0;
  }

  // Returns true if the two extents have the same blocks wherever their ranges overlap.
  bool is_shared_with(const Extent& other) const {
    if (!has_address() || !other.has_address()) return false;
    // A compressed extent has one address, whichever part of it the file uses.
    if (((flags | other.flags) & FIEMAP_EXTENT_ENCODED) != 0)
      return physical == other.physical && range == other.range;
    return physical - range.begin == other.physical - other.range.begin;
  }
};

// Returns the file's extents in order, or nullopt if its file system does not report them. Those
// that are allocated but unwritten read as zeros, and are left out like holes.
std::optional<std::vector<Extent>> extents_of(const Fd& file) {
  constexpr uint32_t kBatch = 1024;
  std::vector<uint64_t> buffer((sizeof(fiemap) + kBatch * sizeof(fiemap_extent)) / 8);
  auto* request = reinterpret_cast<fiemap*>(buffer.data());
  std::vector<Extent> extents;
  for (uint64_t next = 0;;) {
    // Without FIEMAP_FLAG_SYNC, a write that is still in the page cache would not show.
    *request = {.fm_start = next,
                .fm_length = FIEMAP_MAX_OFFSET,
                .fm_flags = FIEMAP_FLAG_SYNC,
                .fm_extent_count = kBatch};
    if (::ioctl(file.get(), FS_IOC_FIEMAP, request) < 0) return std::nullopt;
    for (const fiemap_extent& found :
         std::span{&request->fm_extents[0], request->fm_mapped_extents}) {
      next = found.fe_logical + found.fe_length;
      if ((found.fe_flags & FIEMAP_EXTENT_UNWRITTEN) != 0) continue;
      extents.push_back({{static_cast<int64_t>(found.fe_logical), static_cast<int64_t>(next)},
                         static_cast<int64_t>(found.fe_physical),
                         found.fe_flags});
    }
    if (request->fm_mapped_extents < kBatch) return extents;
  }
}

dev_t device_of(const Fd& file) {
  struct stat info{};
  check(::fstat(file.get(), &info), "inspect a file");
  return info.st_dev;
}

// Returns the extent that contains `offset`, or null for a hole.
const Extent* extent_at(const std::vector<Extent>& extents, int64_t offset) {
  const auto found = std::ranges::upper_bound(extents, offset, {},
                                              [](const Extent& each) { return each.range.end; });
  return found != extents.end() && found->range.begin <= offset ? &*found : nullptr;
}

}  // namespace

std::vector<Range> differing_ranges(const Fd& a, const Fd& b) {
  const auto in_a = extents_of(a);
  const auto in_b = extents_of(b);
  if (!in_a || !in_b || device_of(a) != device_of(b))
    return {{0, std::max(size_of(a), size_of(b))}};
  // Between two neighbouring edges, each file has one extent or one hole.
  std::vector<int64_t> edges;
  for (const auto* extents : {&*in_a, &*in_b}) {
    for (const Extent& extent : *extents)
      edges.insert(edges.end(), {extent.range.begin, extent.range.end});
  }
  std::ranges::sort(edges);
  std::vector<Range> differing;
  for (size_t i = 1; i < edges.size(); ++i) {
    const Range piece{edges[i - 1], edges[i]};
    const Extent* ours = extent_at(*in_a, piece.begin);
    const Extent* theirs = extent_at(*in_b, piece.begin);
    const bool is_same = ours && theirs ? ours->is_shared_with(*theirs) : ours == theirs;
    if (is_same || piece.size() == 0) continue;
    if (!differing.empty() && differing.back().end == piece.begin) {
      differing.back().end = piece.end;
    } else {
      differing.push_back(piece);
    }
  }
  return differing;
}

int64_t SpaceCounter::add(const Fd& file) {
  const auto extents = extents_of(file);
  if (!extents) return bytes_on_disk(path_of(file));
  std::map<int64_t, int64_t>& counted = counted_[device_of(file)];
  int64_t bytes = 0;
  for (const Extent& extent : *extents) {
    bytes += extent.range.size();
    if (!extent.has_address()) continue;
    const Range blocks{extent.physical, extent.physical + extent.range.size()};
    Range merged = blocks;
    for (auto known = counted.lower_bound(blocks.begin);
         known != counted.end() && known->second <= blocks.end; known = counted.erase(known)) {
      const auto [end, begin] = *known;
      bytes -= std::min(end, blocks.end) - std::max(begin, blocks.begin);
      merged = {std::min(begin, merged.begin), std::max(end, merged.end)};
    }
    counted[merged.end] = merged.begin;
  }
  return bytes;
}

}  // namespace space::node
