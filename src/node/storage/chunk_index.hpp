// The index of a stored file lists the hashes of its chunks, and lies beside it as FILE.chunks. A
// clone inherits the entries of the chunks that it still shares with its parent, so indexing costs
// only what has changed. An index can always be made again from its file, and is never fsynced.
// Every function blocks.
#pragma once

#include "node/storage/chunked_file.hpp"

namespace space::node {

// One chunk that is not all zeros. The hashes are of its packed form.
struct Chunk {
  uint32_t number = 0;
  uint32_t bytes = 0;
  uint32_t generation = 0;  // That of the file in which this chunk last changed.
  uint64_t checksum = 0;    // XXH3, which is fast, and detects corruption.
  // SHA-256, which identifies the content. It is computed only when it is needed.
  std::string digest;
};

// Identifies a file as it was when it was indexed. Any write to the file changes its stamp.
struct Stamp {
  uint64_t inode = 0;
  int64_t modified_ns = 0;
  int64_t size = 0;

  static Stamp of(const Fd& file);
  bool operator==(const Stamp&) const = default;
};

struct ChunkIndex {
  // The part of an index that can be loaded without the rest.
  struct Head {
    Stamp stamp;
    // The names of the file's nearest ancestors, oldest first, and then its own. The file's
    // generation is one more than its parent's.
    std::vector<std::string> lineage;
    uint32_t generation = 0;
    // An entry in the blob store that was last known to have this file's or an ancestor's chunks.
    std::string witness;
  };

  Head head;
  std::vector<Chunk> chunks;

  static fs::path path_for(const fs::path& file) { return file.native() + ".chunks"; }
  // Each returns nullopt if the file has no index, or a damaged one. Neither checks the stamp.
  static std::optional<ChunkIndex> load(const fs::path& file);
  static std::optional<Head> load_head(const fs::path& file);
  void save(const fs::path& file) const;

  // Removes the chunks that overlap any of `ranges`, which must be in order.
  void drop_chunks_in(const std::vector<Range>& ranges);

  // Returns a checksum of the whole file's content.
  std::string checksum() const;
  int64_t bytes() const;
  // Returns the bytes that have not changed since that ancestor, or 0 if it is not in the lineage.
  int64_t bytes_shared_with(const std::string& ancestor) const;
};

enum class Hashes : uint8_t { checksums, with_digests };

// Indexes a file, and appends `name` to its lineage unless that is empty. If `parent` has a current
// index, only the chunks that the two files do not share are read.
ChunkIndex index_file(const fs::path& file, Hashes hashes, const fs::path& parent = {},
                      const std::string& name = {});

// Returns the file's index with every digest filled in, and saves it. Throws if that reveals that
// the file has changed.
ChunkIndex index_with_digests(const fs::path& file);

// When a file is read in full. `unless_cached` also catches a disk that has corrupted it silently.
// It spares only a file that was written in the last minutes, and is still in the page cache.
enum class Check : uint8_t { if_stamp_differs, unless_cached };

// Compares a file with its index, and describes the first difference, or returns nullopt. The
// description starts with the file's name. When the file is read, it must also have `checksum`, if
// that is given. Otherwise a file without an index passes.
std::optional<std::string> find_damage(const fs::path& file, Check when,
                                       const std::string& checksum = {});

// Returns the name of a chunk for a message, such as "disk.ext4, in its chunk at 12 MiB,".
std::string describe_chunk(const fs::path& file, uint32_t number);

}  // namespace space::node
