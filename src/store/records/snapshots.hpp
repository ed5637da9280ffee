#pragma once

#include <set>

#include "model/snapshot.hpp"

namespace space::store {

class Connection;

// Queries on the records of snapshots. The snapshots' data is not in the database.
class SnapshotRecords {
 public:
  explicit SnapshotRecords(Connection& db) : db_(db) {}

  // Saves a new snapshot, with the size that it adds to its ancestors.
  void add(Snapshot snapshot, const SnapshotSize& size);
  void save(const Snapshot& snapshot);
  std::optional<Snapshot> find(const SnapshotId& id);
  // Returns the sandbox's snapshots, newest first.
  std::vector<Snapshot> list(const SandboxId& sandbox);
  // Returns the organisation's standalone snapshots that have not been deleted, newest first.
  std::vector<Snapshot> list_standalone(const OrgId& org);
  // Returns the first time later than `after` at which a snapshot expires, if there is one.
  std::optional<Time> next_expiry(Time after);
  // Returns the snapshots whose data must not be garbage-collected: those on record, and those that
  // an open operation may be taking.
  std::set<SnapshotId> ids_to_keep();
  // Returns the snapshots whose environment variables version 0.1 stored unencrypted.
  std::vector<SnapshotId> ids_with_plaintext_env();
  // Removes the snapshots that have expired by `time` and that no sandbox depends on. What they
  // shared with their children now counts for those. Returns how many were removed.
  size_t remove_expired(Time time);

 private:
  void save_with_living_parent(Snapshot& snapshot);

  Connection& db_;
};

}  // namespace space::store
