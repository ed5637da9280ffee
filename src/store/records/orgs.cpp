#include "store/records/orgs.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Org> kOrgs{"orgs"};

}  // namespace

void OrgRecords::save(const Org& org) { kOrgs.save(db_, org); }

std::optional<Org> OrgRecords::find(const OrgId& id) { return kOrgs.one(db_, "WHERE id = ?1", id); }

std::optional<Org> OrgRecords::find_by_slug(const std::string& slug) {
  return kOrgs.one(db_, "WHERE slug = ?1", slug);
}

std::vector<Org> OrgRecords::list() {
  return kOrgs.all(db_, "WHERE federated_by IS NULL ORDER BY created_at");
}

OrgId OrgRecords::principal_of(const OrgId& org) {
  const auto found = column<OrgId>(
      db_, "SELECT federated_by FROM orgs WHERE id = ?1 AND federated_by IS NOT NULL", org);
  return found.empty() ? org : found[0];
}

}  // namespace space::store
