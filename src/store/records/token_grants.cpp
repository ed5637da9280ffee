#include "store/records/token_grants.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<TokenGrant> kGrants{"token_grants", "resource_id, issuer"};

// Returns an SQL condition: `issuer` names an API key or a login that is valid at the time ?1.
std::string issuer_is_valid(std::string_view issuer) {
  return cat("(EXISTS (SELECT 1 FROM api_keys WHERE id = ", issuer,
             " AND revoked_at IS NULL) OR "
             "EXISTS (SELECT 1 FROM logins WHERE token_hash = ",
             issuer, " AND expires_at > ?1))");
}

// Returns an SQL condition: the grant is valid at the time ?1. A grant with no issuer is valid
// until it is deleted.
std::string valid_grant() { return cat("(issuer = '' OR ", issuer_is_valid("issuer"), ')'); }

}  // namespace

void TokenGrantRecords::save(const TokenGrant& grant) { kGrants.save(db_, grant); }

std::vector<TokenGrant> TokenGrantRecords::valid_for(const std::string& resource_id) {
  return kGrants.all(db_, cat("WHERE resource_id = ?2 AND ", valid_grant()), now(), resource_id);
}

std::vector<TokenGrant> TokenGrantRecords::valid_for_all_sandboxes() {
  return kGrants.all(
      db_,
      cat("WHERE resource_id IN (SELECT id FROM sandboxes WHERE state <> 'deleted') AND ",
          valid_grant()),
      now());
}

bool TokenGrantRecords::is_valid(const TokenGrant& grant) {
  if (grant.issuer.empty())
    return kGrants.one(db_, "WHERE resource_id = ?1 AND issuer = ''", grant.resource_id)
        .has_value();
  return !run(db_, cat("SELECT 1 WHERE ", issuer_is_valid("?2")), now(), grant.issuer).empty();
}

void TokenGrantRecords::revoke_without_issuer(const OrgId& org) {
  run(db_,
      "DELETE FROM token_grants WHERE issuer = '' AND resource_id IN ("
      "SELECT id FROM volumes WHERE org_id = ?1 UNION ALL SELECT id FROM sandboxes "
      "WHERE org_id IN (SELECT id FROM orgs WHERE id = ?1 OR federated_by = ?1))",
      org);
}

void TokenGrantRecords::remove_stale(Time time) {
  run(db_,
      cat("DELETE FROM token_grants WHERE NOT ", valid_grant(),
          " OR NOT (EXISTS (SELECT 1 FROM sandboxes WHERE id = resource_id) OR "
          "EXISTS (SELECT 1 FROM volumes WHERE id = resource_id) OR "
          "EXISTS (SELECT 1 FROM orgs WHERE id = resource_id))"),
      time);
}

}  // namespace space::store
