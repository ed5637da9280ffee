#include "store/records/pools.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Pool> kPools{"pools"};
const Table<PoolPolicy> kPoolPolicies{"pool_policies"};
const Table<BasePolicy> kBasePolicies{"base_policies", "org_id, template_name"};

}  // namespace

void PoolRecords::save(const Pool& pool) { kPools.save(db_, pool); }

std::optional<Pool> PoolRecords::find(const PoolId& id) {
  return kPools.one(db_, "WHERE id = ?1", id);
}

std::vector<Pool> PoolRecords::list() { return kPools.all(db_, "ORDER BY created_at, id"); }

void PoolRecords::remove(const Pool& pool) { run(db_, "DELETE FROM pools WHERE id = ?1", pool.id); }

void PoolRecords::save_policy(const PoolPolicy& policy) { kPoolPolicies.save(db_, policy); }

std::vector<PoolPolicy> PoolRecords::list_policies() {
  return kPoolPolicies.all(db_, "ORDER BY created_at, id");
}

void PoolRecords::save_base_policy(const BasePolicy& policy) { kBasePolicies.save(db_, policy); }

std::vector<BasePolicy> PoolRecords::list_base_policies() { return kBasePolicies.all(db_, ""); }

}  // namespace space::store
