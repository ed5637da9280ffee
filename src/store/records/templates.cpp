#include "store/records/templates.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Template> kTemplates{"templates", "org_id, name"};

}  // namespace

void TemplateRecords::save(const Template& saved) { kTemplates.save(db_, saved); }

std::optional<Template> TemplateRecords::find(const OrgId& org, const std::string& name) {
  return kTemplates.one(db_, "WHERE org_id = ?1 AND name = ?2", org, name);
}

std::vector<Template> TemplateRecords::list(const OrgId& org, const std::string& after,
                                            size_t limit) {
  return kTemplates.all(db_, "WHERE org_id = ?1 AND name > ?2 ORDER BY name LIMIT ?3", org, after,
                        limit);
}

void TemplateRecords::remove(const Template& removed) {
  for (const char* table : {"releases", "pools", "pool_policies", "base_policies"})
    run(db_, cat("DELETE FROM ", table, " WHERE org_id = ?1 AND template_name = ?2"),
        removed.org_id, removed.name);
  run(db_,
      "DELETE FROM builds WHERE org_id = ?1 AND template_name = ?2 AND state IN ('succeeded', "
      "'failed')",
      removed.org_id, removed.name);
  run(db_, "DELETE FROM templates WHERE org_id = ?1 AND name = ?2", removed.org_id, removed.name);
}

}  // namespace space::store
