#include "store/records/sandboxes.hpp"

#include "store/records/query_helpers.hpp"
#include "store/records/quotas.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Sandbox> kSandboxes{"sandboxes"};

void drop_env(Sandbox& sandbox) { sandbox.sealed_env.reset(); }

}  // namespace

void SandboxRecords::save(const Sandbox& sandbox) {
  const std::optional<Sandbox> before = find(sandbox.id);
  kSandboxes.save(db_, sandbox);
  QuotaRecords{db_}.add_sandbox_usage(
      sandbox.org_id,
      ResourceUsage::of(sandbox) - (before ? ResourceUsage::of(*before) : ResourceUsage{}));
}

std::optional<Sandbox> SandboxRecords::find(const SandboxId& id) {
  return kSandboxes.one(db_, "WHERE id = ?1", id);
}

std::vector<Sandbox> SandboxRecords::list(const OrgId& org, const Position& after, size_t limit,
                                          bool oldest_first) {
  const char* clause =
      oldest_first ? "WHERE org_id = ?1 AND state <> 'deleted' AND (created_at, id) > (?2, ?3) "
                     "ORDER BY created_at, id LIMIT ?4"
                   : "WHERE org_id = ?1 AND state <> 'deleted' AND (created_at, id) < (?2, ?3) "
                     "ORDER BY created_at DESC, id DESC LIMIT ?4";
  const Position start = oldest_first && after.id.empty() ? Position{Time{}, ""} : after;
  return read_listing<Sandbox>(limit, drop_env, [&](const Sandbox* last, size_t count) {
    const Position from = last == nullptr ? start : Position{last->created_at, last->id.str()};
    return kSandboxes.all(db_, clause, org, from.created_at, from.id, count);
  });
}

std::vector<Sandbox> SandboxRecords::list_all(const std::string& after, size_t limit) {
  return read_listing<Sandbox>(limit, drop_env, [&](const Sandbox* last, size_t count) {
    return kSandboxes.all(db_, "WHERE state <> 'deleted' AND id < ?1 ORDER BY id DESC LIMIT ?2",
                          last == nullptr ? id_bound(after) : last->id.str(), count);
  });
}

StateCounts SandboxRecords::count_by_state() {
  return count_rows_by_state(db_, "sandboxes WHERE state <> 'deleted'");
}

std::vector<SandboxId> SandboxRecords::ids_to_reconcile() {
  return column<SandboxId>(
      db_,
      "SELECT id FROM (SELECT id, 1 AS turn FROM sandboxes WHERE state <> 'deleted' UNION ALL "
      "SELECT sandbox_id, 0 FROM operations WHERE completed_at IS NULL) AS found "
      "GROUP BY id ORDER BY MIN(turn)");
}

std::vector<SandboxId> SandboxRecords::ids_with_open_operations() {
  return column<SandboxId>(db_,
                           "SELECT DISTINCT sandbox_id FROM operations WHERE completed_at IS NULL");
}

std::vector<SandboxId> SandboxRecords::ids_on_node(const NodeId& node) {
  return column<SandboxId>(db_, "SELECT id FROM sandboxes WHERE node_id = ?1", node);
}

std::vector<SandboxId> SandboxRecords::ids_with_machines() {
  return column<SandboxId>(
      db_,
      "SELECT id FROM sandboxes WHERE node_id IS NOT NULL AND state NOT IN ('stopped', 'failed')");
}

std::vector<SandboxId> SandboxRecords::ids_with_plaintext_env() {
  return select_plaintext_env<SandboxId>(db_, "sandboxes");
}

void SandboxRecords::remove_deleted(Time before) {
  run(db_, "DELETE FROM sandboxes WHERE state = 'deleted' AND updated_at < ?1", before);
}

}  // namespace space::store
