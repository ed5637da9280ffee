#include "model/pool.hpp"

namespace space {

namespace {

constexpr int64_t kMaxSlots = 10'000;

void validate_refill_rate(const RefillRate& pace) {
  check_range("refill_per_tick", pace.refill_per_tick, 1, kMaxSlots);
  check_range("max_warming_slots", pace.max_warming_slots, 1, kMaxSlots);
}

}  // namespace

void validate(const Pool& pool) {
  check_range("target_ready_slots", pool.target_ready_slots, 0, kMaxSlots);
  validate_refill_rate(pool.pace);
}

void validate(const PoolPolicy& policy) {
  check_range("min_ready_slots", policy.min_ready_slots, 0, kMaxSlots);
  check_range("max_ready_slots", policy.max_ready_slots, policy.min_ready_slots, kMaxSlots);
  check_range("retain_releases", policy.retain_releases, 1, 100);
  validate_refill_rate(policy.pace);
  if (policy.pace.max_warming_slots < policy.pace.refill_per_tick)
    throw invalid_field("max_warming_slots", "must be at least refill_per_tick");
}

}  // namespace space
