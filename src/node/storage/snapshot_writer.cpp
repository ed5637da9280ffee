#include "node/storage/snapshot_writer.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <future>

#include "base/fault.hpp"

namespace space::node {
namespace {

// Returns the snapshot's nearest ancestors, and how much its files share with each.
std::vector<Ancestor> ancestors_of(const std::vector<ChunkIndex>& files) {
  constexpr size_t kMaxAncestors = 32;
  // A file that is written afresh each time has only itself in its lineage.
  const std::vector<std::string>& lineage =
      std::ranges::max_element(files, {}, [](const ChunkIndex& file) {
        return file.head.lineage.size();
      })->head.lineage;
  std::vector<Ancestor> ancestors;
  for (size_t back = 2; back <= lineage.size() && ancestors.size() < kMaxAncestors; ++back) {
    const std::string& name = lineage[lineage.size() - back];
    if (!SnapshotId::is_valid(name)) continue;
    Ancestor& ancestor = ancestors.emplace_back(SnapshotId::parse(name));
    for (const ChunkIndex& file : files) ancestor.shared_bytes += file.bytes_shared_with(name);
  }
  return ancestors;
}

// A diff says which pages have changed only through its holes. Some file systems, such as ZFS,
// report those in larger blocks, or store written zeros as holes.
bool has_exact_holes(const fs::path& folder) {
  struct statfs info{};
  check(::statfs(folder.c_str(), &info), "inspect ", folder);
  return info.f_bsize == 4096 &&
         (info.f_type == XFS_SUPER_MAGIC || info.f_type == EXT4_SUPER_MAGIC ||
          info.f_type == BTRFS_SUPER_MAGIC);
}

}  // namespace

SnapshotWriter::SnapshotWriter(fs::path folder, SandboxDir dir, const runtime::Traits& traits,
                               std::string agent_secret)
    : folder_(std::move(folder)), dir_(std::move(dir)), saves_diffs_(traits.saves_diffs) {
  manifest_ = {.origin = dir_.load_config(), .agent_secret = std::move(agent_secret)};
  fs::remove_all(folder_);
  make_folder(folder_, 0700);
  if (saves_diffs_ && Baseline{dir_}.stop_tracking_memory() && has_exact_holes(folder_))
    kind_ = runtime::SnapshotKind::diff;
}

void SnapshotWriter::clone_disk() const {
  clone_file(dir_.disk(), folder_ / SnapshotFolder::kDisk);
}

// Turns what the engine has saved into a sparse file with all of the memory.
void SnapshotWriter::complete_memory() const {
  const fs::path memory = folder_ / runtime::SnapshotFiles::kMemory;
  if (kind_ == runtime::SnapshotKind::full) return punch_holes(memory);
  const fs::path before = Baseline{dir_}.memory();
  // Without a baseline the tracking began at boot, so the diff has every page that is not zero.
  if (!fs::exists(before)) return;
  const Fd diff = open_file(memory, O_RDONLY);
  fs::remove(memory);
  clone_file(before, memory);
  copy_extents(diff, open_file(memory, O_WRONLY));
  fs::permissions(memory, fs::perms{0444});
}

SnapshotSize SnapshotWriter::commit(const Options& options) {
  if (saves_diffs_) complete_memory();
  const std::vector<fs::path> files{fs::directory_iterator{folder_}, {}};
  // fsync on another thread, so that the writeback overlaps with the hashing.
  std::future<void> synced = std::async(std::launch::async, [&] {
    for (const fs::path& file : files)
      ::sync_file_range(open_file(file, O_RDONLY).get(), 0, 0, SYNC_FILE_RANGE_WRITE);
    std::ranges::for_each(files, sync_path);
  });
  const Baseline baseline{dir_};
  const std::string name = options.org ? folder_.filename() : "";
  SnapshotSize size;
  std::vector<ChunkIndex> indexes;
  for (const fs::path& file : files) {
    const bool is_disk = file.filename() == SnapshotFolder::kDisk;
    const bool is_memory = saves_diffs_ && file.filename() == runtime::SnapshotFiles::kMemory;
    const fs::path parent = is_disk ? baseline.disk() : is_memory ? baseline.memory() : "";
    const ChunkIndex& index = indexes.emplace_back(index_file(file, options.hashes, parent, name));
    index.save(file);
    manifest_.parts.push_back({file.filename(), index.head.stamp.size, index.checksum()});
    size.bytes += index.bytes();
  }
  size.ancestors = ancestors_of(indexes);
  synced.get();
  fault_point("snapshot.indexed");
  manifest_.org = options.org;
  manifest_.stays_on_node = options.stays_on_node;
  replace_file(folder_ / SnapshotFolder::kManifest, manifest_.text());
  sync_path(folder_.parent_path());
  refresh_baseline();
  return size;
}

void SnapshotWriter::refresh_baseline() const {
  const Baseline baseline{dir_};
  baseline.stop_tracking_memory();
  baseline.set_disk(folder_ / SnapshotFolder::kDisk);
  if (saves_diffs_) baseline.track_memory_from(folder_ / runtime::SnapshotFiles::kMemory);
}

}  // namespace space::node
