#pragma once

#include "node/machines/node_core.hpp"
#include "node/storage/remote/remote_store.hpp"

namespace space::node {

// Moves snapshots between the node and the blob store. A snapshot's entry there also lists the
// chunks of its engine and its image, so it depends on no other entry.
class SnapshotTransfer {
 public:
  SnapshotTransfer(NodeCore& core, RemoteStore& remote) : core_(core), remote_(remote) {}

  Task<> upload(SnapshotId id, SnapshotFolder snapshot);
  // Uploads only what the blob store lacks. Returns false if its copy is unreadable with our key.
  Task<bool> back_up(SnapshotId id, SnapshotFolder snapshot);

  // Whether chunks may be taken from other files on the node.
  enum class Reuse : uint8_t { local_chunks, nothing };
  // Creates `folder` with the snapshot, and provides the engine and the image that it needs.
  Task<> download(SnapshotId id, fs::path folder, Reuse reuse);

 private:
  Task<> download_entry(const RemoteEntry& entry, const fs::path& folder, Reuse reuse);
  Task<> download_legacy(const std::string& item, const fs::path& folder);
  // Returns the disks on this node that are most likely to have the entry's chunks. Blocks.
  std::vector<fs::path> related_disks(const RemoteEntry& entry) const;

  NodeCore& core_;
  RemoteStore& remote_;
  // Each direction has its own limit, so that a stalled download holds up no upload.
  Semaphore uploads_{4};
  Semaphore downloads_{16};
};

}  // namespace space::node
