#include "store/records/sandboxes.hpp"

#include "store/records/query_helpers.hpp"
#include "store/records/quotas.hpp"
#include "store/records/sandbox_index.hpp"
#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Sandbox> kSandboxes{"sandboxes"};

void drop_env(Sandbox& sandbox) { sandbox.sealed_env.reset(); }

// Returns the SQL that selects one batch of a listing. Its parameters are the organisation or the
// term's key, the two parts of the position, the earliest time of creation, and the batch's size.
std::string listing_clause(const SandboxRecords::Query& query) {
  const char* direction = query.oldest_first ? "" : " DESC";
  const auto order = [&](const char* id) {
    return cat(" ORDER BY created_at", direction, ", ", id, direction);
  };
  const auto batch = [&](const char* id) {
    return cat(" AND (created_at, ", id, ") ", query.oldest_first ? '>' : '<',
               " (?2, ?3) AND created_at >= ?4", order(id), " LIMIT ?5");
  };
  if (query.terms.empty()) return "WHERE org_id = ?1 AND state <> 'deleted'" + batch("id");
  return cat("WHERE id IN (SELECT sandbox_id FROM sandbox_terms WHERE term = ?1",
             batch("sandbox_id"), ')', order("id"));
}

}  // namespace

void SandboxRecords::save(const Sandbox& sandbox) { write(sandbox, find(sandbox.id)); }
void SandboxRecords::add(const Sandbox& sandbox) { write(sandbox, std::nullopt); }

void SandboxRecords::write(const Sandbox& sandbox, const std::optional<Sandbox>& before) {
  kSandboxes.save(db_, sandbox);
  SandboxIndex{db_}.update(sandbox, before ? search_terms(*before) : SearchTerms{});
  QuotaRecords{db_}.add_sandbox_usage(
      sandbox.org_id,
      ResourceUsage::of(sandbox) - (before ? ResourceUsage::of(*before) : ResourceUsage{}));
}

void SandboxRecords::build_index() {
  constexpr size_t kPage = 1000;
  for (auto page = list_all("", kPage); !page.empty();
       page = list_all(page.back().id.str(), kPage)) {
    for (const Sandbox& sandbox : page) SandboxIndex{db_}.update(sandbox, {});
  }
}

std::optional<Sandbox> SandboxRecords::find(const SandboxId& id) {
  return kSandboxes.one(db_, "WHERE id = ?1", id);
}

std::vector<Sandbox> SandboxRecords::list(const OrgId& org, const Query& query, Position after,
                                          size_t limit) {
  const std::string clause = listing_clause(query);
  const std::string key =
      query.terms.empty() ? org.str() : SandboxIndex{db_}.rarest_key(org, query.terms);
  if (query.oldest_first && after.id.empty()) after = {Time{}, ""};
  std::vector<Sandbox> found;
  while (found.size() < limit) {
    std::vector<Sandbox> batch = kSandboxes.all(db_, clause, key, after.created_at, after.id,
                                                query.created_since, kListingBatch);
    for (Sandbox& sandbox : batch) {
      after = {sandbox.created_at, sandbox.id.str()};
      if (found.size() < limit && sandbox.org_id == org && query.matches(sandbox))
        drop_env(found.emplace_back(std::move(sandbox)));
    }
    if (batch.size() < kListingBatch) break;
  }
  return found;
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
