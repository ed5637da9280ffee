#include "store/records/releases.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Release> kReleases{"releases"};

}  // namespace

void ReleaseRecords::save(const Release& release) { kReleases.save(db_, release); }

std::optional<Release> ReleaseRecords::find(const OrgId& org, const ReleaseId& id) {
  return kReleases.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

std::optional<Release> ReleaseRecords::find_by_source(const OrgId& org, const std::string& source) {
  return kReleases.one(db_, "WHERE org_id = ?1 AND source = ?2 ORDER BY wanted_at DESC LIMIT 1",
                       org, source);
}

std::optional<Release> ReleaseRecords::find_by_cache_key(const OrgId& org, const std::string& key) {
  return kReleases.one(db_, "WHERE org_id = ?1 AND made_key = ?2 ORDER BY created_at DESC LIMIT 1",
                       org, key);
}

std::vector<Release> ReleaseRecords::list(const OrgId& org, const std::string& template_name) {
  return kReleases.all(db_, "WHERE org_id = ?1 AND template_name = ?2 ORDER BY created_at DESC",
                       org, template_name);
}

std::map<std::string, OrgId> ReleaseRecords::all_files() {
  std::map<std::string, OrgId> files;
  for (Row& row : run(db_, "SELECT DISTINCT file_digest, org_id FROM releases"))
    files.emplace(from_cell<std::string>(row[0]), from_cell<OrgId>(row[1]));
  return files;
}

int64_t ReleaseRecords::stored_bytes(const OrgId& principal) {
  std::map<std::string, int64_t> distinct;
  for (Row& row : run(db_,
                      "SELECT DISTINCT layers, file_digest, size_bytes FROM releases WHERE org_id "
                      "IN (SELECT id FROM orgs WHERE id = ?1 OR federated_by = ?1)",
                      principal)) {
    const auto layers = from_cell<std::vector<Layer>>(row[0]);
    for (const Layer& layer : layers)
      distinct[layer.key] = std::max(distinct[layer.key], layer.bytes);
    if (layers.empty()) distinct[from_cell<std::string>(row[1])] = from_cell<int64_t>(row[2]);
  }
  int64_t total = 0;
  for (const auto& [key, bytes] : distinct) total += bytes;
  return total;
}

void ReleaseRecords::remove(const Release& release) {
  run(db_, "DELETE FROM releases WHERE id = ?1", release.id);
}

void ReleaseRecords::remove_unused(Time time) {
  run(db_,
      "DELETE FROM releases WHERE wanted_at < ?1 AND NOT EXISTS (SELECT 1 FROM tags WHERE "
      "release_id = releases.id) "
      "AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE template_digest = releases.digest AND state "
      "<> 'deleted') "
      "AND NOT EXISTS (SELECT 1 FROM pools WHERE digest = releases.digest AND enabled = 1)",
      time);
}

}  // namespace space::store
