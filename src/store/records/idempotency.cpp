#include "store/records/idempotency.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<IdempotencyKey> kIdempotencyKeys{"idempotency_keys", "org_id, scope, key"};
const Table<Receipt> kReceipts{"receipts"};

}  // namespace

void IdempotencyRecords::save_key(const IdempotencyKey& key) { kIdempotencyKeys.save(db_, key); }

std::optional<IdempotencyKey> IdempotencyRecords::find_key(const OrgId& org,
                                                           const std::string& scope,
                                                           const std::string& key) {
  return kIdempotencyKeys.one(db_, "WHERE org_id = ?1 AND scope = ?2 AND key = ?3", org, scope,
                              key);
}

std::vector<IdempotencyKey> IdempotencyRecords::keys_of_creates() {
  return kIdempotencyKeys.all(db_,
                              "WHERE result IN (SELECT id FROM sessions UNION ALL "
                              "SELECT id FROM operations WHERE kind = 'create_sandbox')");
}

void IdempotencyRecords::remove_expired_keys(Time time) {
  run(db_, "DELETE FROM idempotency_keys WHERE expires_at < ?1", time);
}

void IdempotencyRecords::save_receipt(const Receipt& receipt) { kReceipts.save(db_, receipt); }

std::optional<Receipt> IdempotencyRecords::find_receipt(const OrgId& org, const OperationId& id) {
  return kReceipts.one(db_, "WHERE org_id = ?1 AND id = ?2", org, id);
}

void IdempotencyRecords::remove_receipts(Time before) {
  run(db_, "DELETE FROM receipts WHERE created_at < ?1", before);
}

}  // namespace space::store
