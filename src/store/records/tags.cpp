#include "store/records/tags.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Tag> kTags{"tags", "org_id, template_name, name"};

}  // namespace

void TagRecords::save(const Tag& tag) { kTags.save(db_, tag); }

std::optional<Tag> TagRecords::find(const OrgId& org, const std::string& template_name,
                                    const std::string& name) {
  return kTags.one(db_, "WHERE org_id = ?1 AND template_name = ?2 AND name = ?3", org,
                   template_name, name);
}

std::vector<Tag> TagRecords::list(const ReleaseId& release) {
  return kTags.all(db_, "WHERE release_id = ?1 ORDER BY name", release);
}

void TagRecords::remove(const Tag& tag) {
  run(db_, "DELETE FROM tags WHERE org_id = ?1 AND template_name = ?2 AND name = ?3", tag.org_id,
      tag.template_name, tag.name);
}

}  // namespace space::store
