#pragma once

#include "model/accounts.hpp"

namespace space::store {

class Connection;

// Queries on API keys. Revoked keys stay on record, and these queries return them too.
class ApiKeyRecords {
 public:
  explicit ApiKeyRecords(Connection& db) : db_(db) {}

  void save(const ApiKey& key);
  std::optional<ApiKey> find(const KeyId& id);
  std::optional<ApiKey> find_by_secret(const std::string& secret_hash);
  // Returns the organisation's keys, newest first.
  std::vector<ApiKey> list(const OrgId& org);

 private:
  Connection& db_;
};

}  // namespace space::store
