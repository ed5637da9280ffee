#include <optional>
#include <vector>

#include "store/records.hpp"
#include "store/rows.hpp"

namespace space::store {

namespace {

const Table<Pool> kPools{"pools"};
const Table<PoolPolicy> kPoolPolicies{"pool_policies"};
const Table<BasePolicy> kBasePolicies{"base_policies", "org_id, template_name"};
const Table<Slot> kSlots{"slots"};

}  // namespace

void Records::save(const Pool& pool) { kPools.save(db_, pool); }
std::optional<Pool> Records::pool(const PoolId& id) { return kPools.one(db_, "WHERE id = ?1", id); }
std::vector<Pool> Records::pools() { return kPools.all(db_, "ORDER BY created_at, id"); }
void Records::remove(const Pool& pool) { run(db_, "DELETE FROM pools WHERE id = ?1", pool.id); }

void Records::save(const PoolPolicy& policy) { kPoolPolicies.save(db_, policy); }
std::vector<PoolPolicy> Records::pool_policies() {
  return kPoolPolicies.all(db_, "ORDER BY created_at, id");
}

void Records::save(const BasePolicy& policy) { kBasePolicies.save(db_, policy); }
std::vector<BasePolicy> Records::base_policies() { return kBasePolicies.all(db_, ""); }

void Records::save(const Slot& slot) { kSlots.save(db_, slot); }
std::optional<Slot> Records::slot(const SandboxId& id) {
  return kSlots.one(db_, "WHERE id = ?1", id);
}
std::vector<Slot> Records::slots() { return kSlots.all(db_, "ORDER BY created_at, id"); }

std::optional<Slot> Records::slot_for(const std::string& digest, const Size& size,
                                      const Resources& required) {
  return kSlots.one(
      db_,
      "WHERE digest = ?1 AND is_ready = 1 AND ((vcpu, memory_mib, disk_mib) = (?2, ?3, ?4) OR "
      "(pool_id IS NOT NULL AND vcpu = COALESCE(?5, vcpu) AND memory_mib = COALESCE(?6, "
      "memory_mib) "
      "AND disk_mib = COALESCE(?7, disk_mib))) "
      "ORDER BY pool_id IS NULL, (vcpu, memory_mib, disk_mib) <> (?2, ?3, ?4), created_at LIMIT 1",
      digest, size.vcpu, size.memory_mib, size.disk_mib, required.vcpu, required.memory_mib,
      required.disk_mib);
}

void Records::remove(const Slot& slot) { run(db_, "DELETE FROM slots WHERE id = ?1", slot.id); }

}  // namespace space::store
