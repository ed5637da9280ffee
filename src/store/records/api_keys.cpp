#include "store/records/api_keys.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<ApiKey> kKeys{"api_keys"};

}  // namespace

void ApiKeyRecords::save(const ApiKey& key) { kKeys.save(db_, key); }

std::optional<ApiKey> ApiKeyRecords::find(const KeyId& id) {
  return kKeys.one(db_, "WHERE id = ?1", id);
}

std::optional<ApiKey> ApiKeyRecords::find_by_secret(const std::string& secret_hash) {
  return kKeys.one(db_, "WHERE secret_hash = ?1", secret_hash);
}

std::vector<ApiKey> ApiKeyRecords::list(const OrgId& org) {
  return kKeys.all(db_, "WHERE org_id = ?1 ORDER BY created_at DESC", org);
}

}  // namespace space::store
