#include "store/records/snapshots.hpp"

#include "store/records/query_helpers.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Snapshot> kSnapshots{"snapshots"};

}  // namespace

void SnapshotRecords::add(Snapshot snapshot, const SnapshotSize& size) {
  snapshot.size_bytes = size.bytes;
  snapshot.ancestors = size.ancestors;
  if (!size.ancestors.empty()) snapshot.origin_id = size.ancestors[0].id;
  save_with_living_parent(snapshot);
}

void SnapshotRecords::save_with_living_parent(Snapshot& snapshot) {
  snapshot.size_bytes += std::exchange(snapshot.shared_bytes, 0);
  snapshot.parent_id.reset();
  for (const Ancestor& ancestor : snapshot.ancestors) {
    // The ancestor sorts before its children. Taking only older ones rules out a cycle.
    const std::optional<Snapshot> parent = kSnapshots.one(
        db_, "WHERE id = ?1 OR (origin_id = ?1 AND created_at < ?2) ORDER BY created_at LIMIT 1",
        ancestor.id, snapshot.created_at);
    if (!parent) continue;
    snapshot.parent_id = parent->id;
    snapshot.shared_bytes =
        parent->id == ancestor.id
            ? ancestor.shared_bytes
            : std::min(ancestor.shared_bytes, parent->ancestors.at(0).shared_bytes);
    break;
  }
  snapshot.size_bytes -= snapshot.shared_bytes;
  save(snapshot);
}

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
  std::set<SnapshotId> wanted;
  for (const auto& id :
       column<OperationId>(db_, "SELECT id FROM operations WHERE completed_at IS NULL"))
    wanted.insert(snapshot_of(id));
  for (const auto& id : column<SnapshotId>(db_, "SELECT id FROM snapshots")) wanted.insert(id);
  return wanted;
}

std::vector<SnapshotId> SnapshotRecords::ids_with_plaintext_env() {
  return select_plaintext_env<SnapshotId>(db_, "snapshots");
}

size_t SnapshotRecords::remove_expired(Time time) {
  const auto removed =
      column<SnapshotId>(db_,
                         "DELETE FROM snapshots WHERE expires_at <= ?1 AND NOT EXISTS "
                         "(SELECT 1 FROM sandboxes WHERE snapshot_id = snapshots.id) RETURNING id",
                         time);
  for (const SnapshotId& id : removed) {
    for (Snapshot& child : kSnapshots.all(db_, "WHERE parent_id = ?1", id))
      save_with_living_parent(child);
  }
  return removed.size();
}

}  // namespace space::store
