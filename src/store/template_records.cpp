#include <optional>
#include <set>
#include <vector>

#include "store/records.hpp"
#include "store/rows.hpp"

namespace space::store {

namespace {

const Table<Template> kTemplates{"templates", "org_id, name"};
const Table<Release> kReleases{"releases"};
const Table<Tag> kTags{"tags", "org_id, template_name, name"};
const Table<Build> kBuilds{"builds"};

}  // namespace

void Records::save(const Template& saved) { kTemplates.save(db_, saved); }

std::optional<Template> Records::template_named(const OrgId& org, const std::string& name) {
  return kTemplates.one(db_, "WHERE org_id = ?1 AND name = ?2", org, name);
}

std::vector<Template> Records::templates(const OrgId& org, const std::string& after, size_t limit) {
  return kTemplates.all(db_, "WHERE org_id = ?1 AND name > ?2 ORDER BY name LIMIT ?3", org, after,
                        limit);
}

void Records::remove(const Template& removed) {
  for (const char* table : {"releases", "pools", "pool_policies", "base_policies"})
    run(db_, cat("DELETE FROM ", table, " WHERE org_id = ?1 AND template_name = ?2"),
        removed.org_id, removed.name);
  run(db_, "DELETE FROM templates WHERE org_id = ?1 AND name = ?2", removed.org_id, removed.name);
}

void Records::save(const Release& release) { kReleases.save(db_, release); }

std::optional<Release> Records::release(const OrgId& org, const ReleaseId& id) {
  return kReleases.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

std::vector<Release> Records::releases_of(const OrgId& org, const std::string& template_name) {
  return kReleases.all(db_, "WHERE org_id = ?1 AND template_name = ?2 ORDER BY created_at DESC",
                       org, template_name);
}

std::optional<Release> Records::release_from(const OrgId& org, const std::string& source) {
  return kReleases.one(db_, "WHERE org_id = ?1 AND source = ?2 ORDER BY wanted_at DESC LIMIT 1",
                       org, source);
}

std::optional<Release> Records::release_made_by(const OrgId& org, const std::string& key) {
  return kReleases.one(db_, "WHERE org_id = ?1 AND made_key = ?2 ORDER BY created_at DESC LIMIT 1",
                       org, key);
}

void Records::remove(const Release& release) {
  run(db_, "DELETE FROM releases WHERE id = ?1", release.id);
}

void Records::drop_spent_releases(Time time) {
  run(db_,
      "DELETE FROM releases WHERE wanted_at < ?1 AND NOT EXISTS (SELECT 1 FROM tags WHERE "
      "release_id = releases.id) "
      "AND NOT EXISTS (SELECT 1 FROM sandboxes WHERE template_digest = releases.digest AND state "
      "<> 'deleted') "
      "AND NOT EXISTS (SELECT 1 FROM pools WHERE digest = releases.digest AND enabled = 1)",
      time);
}

std::set<std::string> Records::release_digests() {
  const auto digests = column<std::string>(
      db_, "SELECT digest FROM releases UNION SELECT file_digest FROM releases");
  return {digests.begin(), digests.end()};
}

void Records::save(const Tag& tag) { kTags.save(db_, tag); }

std::optional<Tag> Records::tag(const OrgId& org, const std::string& template_name,
                                const std::string& name) {
  return kTags.one(db_, "WHERE org_id = ?1 AND template_name = ?2 AND name = ?3", org,
                   template_name, name);
}

std::vector<Tag> Records::tags_of(const ReleaseId& release) {
  return kTags.all(db_, "WHERE release_id = ?1 ORDER BY name", release);
}

void Records::remove(const Tag& tag) {
  run(db_, "DELETE FROM tags WHERE org_id = ?1 AND template_name = ?2 AND name = ?3", tag.org_id,
      tag.template_name, tag.name);
}

void Records::save(const Build& build) { kBuilds.save(db_, build); }

void Records::save_log(const BuildId& id, const std::vector<LogLine>& log) {
  run(db_, "UPDATE builds SET log = ?2 WHERE id = ?1", id, log);
}

std::optional<Build> Records::build(const OrgId& org, const BuildId& id) {
  return kBuilds.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

std::optional<Build> Records::build(const BuildId& id) {
  return kBuilds.one(db_, "WHERE id = ?1", id);
}

std::vector<LogLine> Records::log_of(const BuildId& id) {
  return column<std::vector<LogLine>>(db_, "SELECT log FROM builds WHERE id = ?1", id).at(0);
}

std::vector<Build> Records::builds_of(const OrgId& org, const std::string& template_name,
                                      const Position& after, size_t limit) {
  return kBuilds.all(db_,
                     "WHERE org_id = ?1 AND template_name = ?2 AND (created_at, id) < (?3, ?4) "
                     "ORDER BY created_at DESC, id DESC LIMIT ?5",
                     org, template_name, after.created_at, after.id, limit);
}

std::vector<Build> Records::unfinished_builds() {
  return kBuilds.all(db_, "WHERE state IN ('pending', 'running')");
}

}  // namespace space::store
