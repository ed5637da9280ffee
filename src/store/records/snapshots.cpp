#include "store/records/snapshots.hpp"

#include "store/records/query_helpers.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Snapshot> kSnapshots{"snapshots"};

}  // namespace

void SnapshotRecords::save(const Snapshot& snapshot) { kSnapshots.save(db_, snapshot); }

std::optional<Snapshot> SnapshotRecords::find(const SnapshotId& id) {
  return kSnapshots.one(db_, "WHERE id = ?1", id);
}

std::vector<Snapshot> SnapshotRecords::list(const SandboxId& sandbox) {
  return kSnapshots.all(db_, "WHERE sandbox_id = ?1 ORDER BY created_at DESC, id DESC", sandbox);
}

std::vector<Snapshot> SnapshotRecords::list_standalone(const OrgId& org) {
  return kSnapshots.all(db_,
                        "WHERE org_id = ?1 AND purpose = 'keepsake' AND expires_at IS NULL ORDER "
                        "BY created_at DESC, id DESC",
                        org);
}

std::optional<Time> SnapshotRecords::next_expiry(Time after) {
  return column<std::optional<Time>>(
             db_, "SELECT MIN(expires_at) FROM snapshots WHERE expires_at > ?1", after)
      .at(0);
}

std::set<SnapshotId> SnapshotRecords::ids_to_keep() {
  const auto stored = column<SnapshotId>(db_, "SELECT id FROM snapshots");
  std::set<SnapshotId> wanted{stored.begin(), stored.end()};
  for (const auto& id :
       column<OperationId>(db_, "SELECT id FROM operations WHERE completed_at IS NULL"))
    wanted.insert(snapshot_of(id));
  return wanted;
}

std::vector<SnapshotId> SnapshotRecords::ids_with_plaintext_env() {
  return select_plaintext_env<SnapshotId>(db_, "snapshots");
}

size_t SnapshotRecords::remove_expired(Time time) {
  return run(db_,
             "DELETE FROM snapshots WHERE expires_at <= ?1 AND NOT EXISTS "
             "(SELECT 1 FROM sandboxes WHERE snapshot_id = snapshots.id) RETURNING id",
             time)
      .size();
}

}  // namespace space::store
