#pragma once

#include <functional>
#include <vector>

#include "control/templates/templates.hpp"

namespace space::control {

// Turns policies into pools: one on the release that is tagged `latest`, sized by demand, and one
// of the least size on each other release that is retained. A pool that an operator has set is left
// alone.
class Autoscaler {
 public:
  // Creates in the last PoolPolicy::kDemandWindow, by the digest of their release and their size.
  using Demand = std::function<int64_t(const std::string& digest, const Size& size)>;

  struct PoolEdits {
    std::vector<Pool> saved;
    std::vector<Pool> removed;

    bool is_empty() const { return saved.empty() && removed.empty(); }
    void apply(store::Records& records) const;
  };

  // Until `seed` has a policy of its own, it gets a pool of `seed_slots`.
  Autoscaler(const Templates& templates, OrgId managing_org, int64_t seed_slots)
      : templates_(templates), managing_org_(std::move(managing_org)), seed_slots_(seed_slots) {}

  PoolEdits plan(store::Records& records, const Demand& demand) const;

 private:
  std::vector<PoolPolicy> policies(store::Records& records) const;
  std::vector<std::string> retained_digests(store::Records& records,
                                            const PoolPolicy& policy) const;

  const Templates& templates_;
  OrgId managing_org_;
  int64_t seed_slots_;
};

}  // namespace space::control
