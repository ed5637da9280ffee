#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "base/time.hpp"
#include "node/storage/remote/bucket.hpp"

namespace space::node {

// Deletes the chunks in the blob store that no entry uses. Every method blocks, and is thread-safe.
//
// Nodes have no common lock, and an upload may be about to reuse a chunk that is garbage now. So a
// sweep first publishes the list of chunks that it condemns, then reads the entries again, and
// spares the chunks that they use by now. An upload publishes its own list first, and then avoids
// the condemned chunks. Neither ever waits for the other.
class ChunkSweeper {
 public:
  // Returns the list of an entry's chunks from its manifest, if the entry is complete.
  using ListFromManifest = std::function<std::optional<std::string>(const std::string& entry)>;

  ChunkSweeper(Bucket& bucket, bool is_shared, ListFromManifest list_from_manifest)
      : bucket_(bucket),
        is_shared_(is_shared),
        list_from_manifest_(std::move(list_from_manifest)) {}

  // Also reports the chunks that a complete entry lacks. Returns false if there is more to delete.
  // Throws, and deletes nothing, if it cannot tell which chunks some entry uses.
  bool sweep();
  // Returns the chunks that a sweep on any node may be deleting.
  std::set<std::string> condemned();
  // Records that a chunk is missing or damaged. No upload relies on it then, and a node that has
  // its content uploads it again.
  void report_suspect(const std::string& chunk);

 private:
  // Maps the name of each entry to whether it is complete.
  using Entries = std::map<std::string, bool>;
  // Maps the name of each chunk to its keys, which include those of unfinished writes.
  using Chunks = std::map<std::string, std::vector<std::string>>;

  Entries list_entries();
  Chunks list_chunks();
  // Calls visit(entry, chunks) for each entry, one call at a time.
  template <class Visit>
  void for_each_list(const Entries& entries, const Visit& visit);
  void condemn(const std::string& notice, std::string list);
  bool remove_chunks(Chunks garbage);
  void remove_stale_notices(const std::set<std::string>& used, const Chunks& stored);

  Bucket& bucket_;
  bool is_shared_;
  ListFromManifest list_from_manifest_;
  std::mutex sweeping_;
  // A node that has the store to itself keeps the list here, so that it can sweep a full store.
  std::mutex own_list_mutex_;
  std::string own_list_;
  // When this node first saw each list of condemned chunks.
  std::map<std::string, std::chrono::steady_clock::time_point> first_seen_;
};

}  // namespace space::node
