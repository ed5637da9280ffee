#pragma once

#include "model/operation.hpp"

namespace space::store {

class Connection;

// Binds an Idempotency-Key header to the request that first used it (`fingerprint`), and to that
// request's answer (`result`), which is usually the id of what it created.
struct IdempotencyKey {
  OrgId org_id;
  std::string scope;
  std::string key;
  std::string fingerprint;
  std::string result;
  Time expires_at;
};
BOOST_DESCRIBE_STRUCT(IdempotencyKey, (), (org_id, scope, key, fingerprint, result, expires_at))

// Queries on idempotency keys and receipts, which let a repeated request get its first answer.
class IdempotencyRecords {
 public:
  explicit IdempotencyRecords(Connection& db) : db_(db) {}

  void save_key(const IdempotencyKey& key);
  std::optional<IdempotencyKey> find_key(const OrgId& org, const std::string& scope,
                                         const std::string& key);
  // Returns the keys of the requests that created a sandbox or a session. Only those requests can
  // carry environment variables.
  std::vector<IdempotencyKey> keys_of_creates();
  void remove_expired_keys(Time time);
  void save_receipt(const Receipt& receipt);
  std::optional<Receipt> find_receipt(const OrgId& org, const OperationId& id);
  // Removes the receipts that were created before the given time.
  void remove_receipts(Time before);

 private:
  Connection& db_;
};

}  // namespace space::store
