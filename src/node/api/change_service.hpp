#pragma once

#include "node/api/messages.hpp"
#include "node/network/guest_trust.hpp"
#include "node/storage/snapshot_store.hpp"
#include "rpc/peer.hpp"

namespace space::node {

struct FolderVersions;

// Serves the RPC requests that compare a sandbox's files with a snapshot's.
class ChangeService {
 public:
  ChangeService(NodeCore& core, runtime::Runtime& runtime, SnapshotStore& snapshots,
                GuestTrust& trust)
      : core_(core), runtime_(runtime), snapshots_(snapshots), trust_(trust) {}

  void add_calls(rpc::Table& table);

 private:
  // What to do with the files whose metadata differ, while both versions can be read.
  using Work = std::function<Task<>(FolderVersions&, std::vector<guest_client::FileChange>)>;

  Task<Comparison> serve(CompareFiles request);
  Task<Patch> serve(MakePatch request);
  Task<> compare(const CompareFiles& request, Work work);
  Task<> open_template(const CompareFiles& request, FolderVersions& versions);
  Task<> open_and_compare(const CompareFiles& request, FolderVersions& versions, const Work& work);

  NodeCore& core_;
  runtime::Runtime& runtime_;
  SnapshotStore& snapshots_;
  GuestTrust& trust_;
  // Limits memory use: each comparison may hold two lists of 400,000 files, and two guests.
  Semaphore comparisons_{2};
};

}  // namespace space::node
