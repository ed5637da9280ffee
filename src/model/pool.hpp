#pragma once

#include <optional>

#include "model/sandbox.hpp"
#include "model/template_ref.hpp"

namespace space {

// Limits how quickly a pool is filled: the slots started in each tick, and the slots that may be
// starting at the same time.
struct RefillRate {
  static constexpr Duration kTick = 1s;

  int64_t refill_per_tick = 5;
  int64_t max_warming_slots = 10;
};
BOOST_DESCRIBE_STRUCT(RefillRate, (), (refill_per_tick, max_warming_slots))

BOOST_DEFINE_FIXED_ENUM_CLASS(PoolOwner, uint8_t, manual, autoscaler)

// A warm pool: machines of one release and size that are started before anyone asks for them.
struct Pool {
  PoolId id;
  OrgId org_id;  // The template's owner. For a system template, this is the managing organisation.
  std::string template_name;
  std::string digest;
  Size size;
  int64_t target_ready_slots = 0;
  RefillRate pace;
  bool enabled = true;
  PoolOwner managed_by = PoolOwner::manual;
  int64_t claimed_slots = 0;  // How many slots have been claimed since the pool was created.
  std::optional<std::string> problem;  // Why the pool is not being filled.
  Time created_at;
  Time updated_at;

  TemplateRef ref() const { return TemplateRef::parse(cat(template_name, '@', digest)); }
  // Returns the pool's natural key, which no two pools share.
  auto key() const { return std::tie(org_id, template_name, digest, size.vcpu, size.memory_mib); }
};
BOOST_DESCRIBE_STRUCT(Pool, (),
                      (id, org_id, template_name, digest, size, target_ready_slots, pace, enabled,
                       managed_by, claimed_slots, problem, created_at, updated_at))

// Tells the autoscaler to keep pools for `retain_releases` releases of a template: the one that is
// tagged `latest`, and then the newest. Only the first one's pool is sized by demand.
struct PoolPolicy {
  // Demand is the number of creates within this window. It becomes the pool's target size, limited
  // by `min_ready_slots` and `max_ready_slots`.
  static constexpr Duration kDemandWindow = 30s;

  PoolId id;
  OrgId org_id;
  std::string template_name;
  Size size;
  int64_t min_ready_slots = 0;
  int64_t max_ready_slots = 0;
  int64_t retain_releases = 1;
  RefillRate pace;
  bool enabled = true;
  Time created_at;
  Time updated_at;

  auto key() const { return std::tie(org_id, template_name, size.vcpu, size.memory_mib); }
  bool covers(const Pool& pool) const {
    return key() == std::tie(pool.org_id, pool.template_name, pool.size.vcpu, pool.size.memory_mib);
  }
};
BOOST_DESCRIBE_STRUCT(PoolPolicy, (),
                      (id, org_id, template_name, size, min_ready_slots, max_ready_slots,
                       retain_releases, pace, enabled, created_at, updated_at))

// Asks for the base snapshot of a template's latest release to be taken in advance, so that the
// first create does not have to wait for it.
struct BasePolicy {
  OrgId org_id;
  std::string template_name;
  bool ensure = false;
  Resources resources;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(BasePolicy, (), (org_id, template_name, ensure, resources, updated_at))

// A machine that was started in advance and waits for a create request. The new sandbox takes over
// the slot's id. A create claims a ready slot by deleting this record, so no slot is handed out
// twice.
struct Slot {
  SandboxId id;
  // If unset, the slot is a spare, made for the latest create that no pool could serve.
  std::optional<PoolId> pool_id;
  std::string digest;
  int64_t vcpu = 0;
  int64_t memory_mib = 0;
  int64_t disk_mib = 0;
  bool is_ready = false;
  Location node_id;
  Time created_at;

  Size size() const { return {vcpu, memory_mib, disk_mib}; }
};
BOOST_DESCRIBE_STRUCT(Slot, (),
                      (id, pool_id, digest, vcpu, memory_mib, disk_mib, is_ready, node_id,
                       created_at))

// Each throws an error that names the invalid field.
void validate(const Pool& pool);
void validate(const PoolPolicy& policy);

}  // namespace space
