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

std::set<std::string> ReleaseRecords::all_digests() {
  const auto digests = column<std::string>(
      db_, "SELECT digest FROM releases UNION SELECT file_digest FROM releases");
  return {digests.begin(), digests.end()};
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
