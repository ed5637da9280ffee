#include "node/storage/baseline.hpp"

#include "base/defer.hpp"
#include "node/storage/chunk_index.hpp"
#include "node/storage/extents.hpp"

namespace space::node {
namespace {

// A link is impossible across file systems, where a baseline would share no blocks anyway. An index
// that belongs to another file is harmless, because its stamp does not match.
void link_with_index(const fs::path& file, const fs::path& link) {
  for (const fs::path& old : {link, ChunkIndex::path_for(link)}) fs::remove(old);
  if (link_file(file, link) && fs::exists(ChunkIndex::path_for(file)))
    link_file(ChunkIndex::path_for(file), ChunkIndex::path_for(link));
}

}  // namespace

void Baseline::set_disk(const fs::path& file) const { link_with_index(file, disk()); }

void Baseline::track_memory_from(const fs::path& file) const {
  if (file.empty()) {
    fs::remove(memory());
  } else if (file != memory()) {
    link_with_index(file, memory());
  }
  if (file.empty() || fs::exists(memory())) write_file(folder_ / "baseline.tracked", "");
}

void Baseline::shrink(const fs::path& current_disk, const fs::path& scratch) const {
  constexpr int64_t kWorthwhileBytes = 16 * kMiB;
  const Fd old{::open(disk().c_str(), O_RDONLY | O_CLOEXEC)};
  const Fd current{::open(current_disk.c_str(), O_RDONLY | O_CLOEXEC)};
  std::optional<ChunkIndex> index = old && current ? ChunkIndex::load(disk()) : std::nullopt;
  if (!index || index->head.stamp != Stamp::of(old)) return;
  const int64_t bytes_before = index->bytes();
  index->drop_chunks_in(differing_ranges(old, current));
  if (bytes_before - index->bytes() < kWorthwhileBytes) return;

  // Forks link to the same file, so it is replaced and not changed.
  const fs::path draft = scratch / new_uuid();
  const Fd kept = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  const Defer cleanup{[&] { ::unlink(draft.c_str()); }};
  check(::ftruncate(kept.get(), size_of(old)), "size ", draft);
  for (size_t first = 0, last = 0; first < index->chunks.size(); first = ++last) {
    const std::vector<Chunk>& chunks = index->chunks;
    while (last + 1 < chunks.size() && chunks[last + 1].number == chunks[last].number + 1) ++last;
    const Range run{chunks[first].number * kChunkBytes, (chunks[last].number + 1) * kChunkBytes};
    clone_range(old, run, kept, run.begin);
  }
  index->head.stamp = Stamp::of(kept);
  if (::rename(draft.c_str(), disk().c_str()) == 0) index->save(disk());
}

}  // namespace space::node
