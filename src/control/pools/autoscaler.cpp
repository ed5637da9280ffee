#include "control/pools/autoscaler.hpp"

#include <algorithm>
#include <utility>

namespace space::control {

using store::Records;

void Autoscaler::PoolEdits::apply(Records& records) const {
  for (const Pool& pool : saved) records.pools.save(pool);
  for (const Pool& pool : removed) records.pools.remove(pool);
}

std::vector<PoolPolicy> Autoscaler::policies(Records& records) const {
  std::vector<PoolPolicy> all = records.pools.list_policies();
  if (seed_slots_ > 0 && std::ranges::count(all, "seed", &PoolPolicy::template_name) == 0) {
    all.push_back({.org_id = managing_org_,
                   .template_name = "seed",
                   .min_ready_slots = seed_slots_,
                   .max_ready_slots = seed_slots_});
  }
  std::erase_if(all, [](const PoolPolicy& policy) { return !policy.enabled; });
  return all;
}

std::vector<std::string> Autoscaler::retained_digests(Records& records,
                                                      const PoolPolicy& policy) const {
  std::vector<std::string> digests;
  if (const auto latest =
          templates_.try_resolve(records, policy.org_id, TemplateRef::parse(policy.template_name)))
    digests.push_back(latest->release.digest);
  for (const Release& release : records.releases.list(policy.org_id, policy.template_name)) {
    if (std::ssize(digests) < policy.retain_releases &&
        std::ranges::count(digests, release.digest) == 0)
      digests.push_back(release.digest);
  }
  return digests;
}

Autoscaler::PoolEdits Autoscaler::plan(Records& records, const Demand& demand) const {
  PoolEdits edits{.removed = records.pools.list()};
  for (const PoolPolicy& policy : policies(records)) {
    int64_t max_slots = policy.max_ready_slots;
    for (const std::string& digest : retained_digests(records, policy)) {
      Pool pool{.id = PoolId::generate(),
                .org_id = policy.org_id,
                .template_name = policy.template_name,
                .digest = digest,
                .managed_by = PoolOwner::autoscaler,
                .created_at = now()};
      pool.size = policy.size;
      const auto same = std::ranges::find(edits.removed, pool.key(), &Pool::key);
      if (same != edits.removed.end()) {
        pool = *same;
        edits.removed.erase(same);
      }
      const json::value before = to_json(pool);
      pool.size = policy.size;
      pool.pace = policy.pace;
      pool.target_ready_slots =
          std::clamp(demand(digest, policy.size), policy.min_ready_slots, max_slots);
      // Only the first release's pool grows with demand.
      max_slots = policy.min_ready_slots;
      if (pool.managed_by == PoolOwner::manual ||
          (pool.updated_at != Time{} && to_json(pool) == before))
        continue;
      pool.updated_at = now();
      edits.saved.push_back(std::move(pool));
    }
  }
  std::erase_if(edits.removed,
                [](const Pool& pool) { return pool.managed_by == PoolOwner::manual; });
  return edits;
}

}  // namespace space::control
