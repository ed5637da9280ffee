#include "store/records/quotas.hpp"

#include "store/records/orgs.hpp"
#include "store/records/releases.hpp"
#include "store/rows.hpp"

namespace space::store {

void QuotaRecords::save(const OrgId& org, const Quota& quota) {
  run(db_, "INSERT INTO quotas VALUES (?1, ?2) ON CONFLICT (org_id) DO UPDATE SET quota = ?2", org,
      quota);
}

Quota QuotaRecords::get(const OrgId& org) {
  const auto found = column<Quota>(db_, "SELECT quota FROM quotas WHERE org_id = ?1", org);
  return found.empty() ? Quota{} : found[0];
}

ResourceUsage QuotaRecords::sandbox_usage(const OrgId& principal) {
  const auto rows = run(
      db_,
      "SELECT sandboxes, starting, vcpu, memory_mib, storage_mib FROM tallies WHERE org_id = ?1",
      principal);
  const auto at = [&](size_t index) {
    return rows.empty() ? 0 : std::get<int64_t>(rows[0][index]);
  };
  return {at(0), at(1), at(2), at(3), at(4)};
}

void QuotaRecords::add_sandbox_usage(const OrgId& org, const ResourceUsage& change) {
  if (change == ResourceUsage{}) return;
  post(db_,
       "INSERT INTO tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (org_id) DO UPDATE SET "
       "sandboxes = tallies.sandboxes + ?2, starting = tallies.starting + ?3, "
       "vcpu = tallies.vcpu + ?4, memory_mib = tallies.memory_mib + ?5, "
       "storage_mib = tallies.storage_mib + ?6",
       OrgRecords{db_}.principal_of(org), change.sandboxes, change.starting, change.vcpu,
       change.memory_mib, change.storage_mib);
}

int64_t QuotaRecords::other_storage_mib(const OrgId& principal) {
  const auto sum = [&](const char* query) {
    return column<int64_t>(db_,
                           cat("SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM (", query,
                               ") AS held WHERE org_id IN "
                               "(SELECT id FROM orgs WHERE id = ?1 OR federated_by = ?1)"),
                           principal)
        .at(0);
  };
  return sum("SELECT org_id, size_gib * 1024 AS amount FROM volumes") +
         sum("SELECT org_id, size_bytes / 1048576 + 1 AS amount FROM snapshots "
             "WHERE expires_at IS NULL OR expires_at > created_at") +
         (sum("SELECT org_id, size_bytes AS amount FROM recording_parts") + 1048575) / 1048576 +
         (ReleaseRecords{db_}.stored_bytes(principal) + 1048575) / 1048576;
}

int64_t QuotaRecords::count_starting() {
  return column<int64_t>(db_, "SELECT CAST(COALESCE(SUM(starting), 0) AS BIGINT) FROM tallies")
      .at(0);
}

}  // namespace space::store
