#include "store/records/builds.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Build> kBuilds{"builds"};

}  // namespace

void BuildRecords::save(const Build& build) { kBuilds.save(db_, build); }

std::optional<Build> BuildRecords::find(const OrgId& org, const BuildId& id) {
  return kBuilds.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

std::optional<Build> BuildRecords::find(const BuildId& id) {
  return kBuilds.one(db_, "WHERE id = ?1", id);
}

std::vector<Build> BuildRecords::list(const OrgId& org, const std::string& template_name,
                                      const Position& after, size_t limit) {
  return kBuilds.all(db_,
                     "WHERE org_id = ?1 AND template_name = ?2 AND (created_at, id) < (?3, ?4) "
                     "ORDER BY created_at DESC, id DESC LIMIT ?5",
                     org, template_name, after.created_at, after.id, limit);
}

std::vector<Build> BuildRecords::list(const OrgId& org, const Position& after, size_t limit) {
  return kBuilds.all(db_,
                     "WHERE org_id = ?1 AND (created_at, id) < (?2, ?3) ORDER BY created_at DESC, "
                     "id DESC LIMIT ?4",
                     org, after.created_at, after.id, limit);
}

std::vector<Build> BuildRecords::list_unfinished() {
  return kBuilds.all(db_, "WHERE state IN ('pending', 'running')");
}

void BuildRecords::save_log(const BuildId& id, const std::vector<LogLine>& log) {
  run(db_, "UPDATE builds SET log = ?2 WHERE id = ?1", id, log);
}

std::vector<LogLine> BuildRecords::log(const BuildId& id) {
  return column<std::vector<LogLine>>(db_, "SELECT log FROM builds WHERE id = ?1", id).at(0);
}

void BuildRecords::remove_older_than(Time time) {
  run(db_,
      "DELETE FROM builds WHERE updated_at < ?1 AND NOT EXISTS (SELECT 1 FROM releases WHERE "
      "releases.org_id = builds.org_id AND releases.template_name = builds.template_name AND "
      "releases.digest = builds.digest)",
      time);
}

}  // namespace space::store
