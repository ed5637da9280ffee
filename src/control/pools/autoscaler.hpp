#pragma once

#include <functional>
#include <vector>

#include "control/templates/templates.hpp"

namespace space::control {

// Turns pool policies into warm pools. The release that is tagged `latest`, or else the newest,
// gets a pool that is sized by demand, and each other retained release gets one of the policy's
// minimum size. A pool that an operator has set by hand is left alone.
class Autoscaler {
 public:
  // Returns the number of creates of that release and size in the last PoolPolicy::kDemandWindow.
  using Demand = std::function<int64_t(const std::string& digest, const Size& size)>;

  struct PoolEdits {
    std::vector<Pool> saved;
    std::vector<Pool> removed;

    bool is_empty() const { return saved.empty() && removed.empty(); }
    void apply(store::Records& records) const;
  };

  // The template `seed` gets a pool of `seed_slots` slots, unless it has a policy of its own.
  Autoscaler(const Templates& templates, OrgId managing_org, int64_t seed_slots)
      : templates_(templates), managing_org_(std::move(managing_org)), seed_slots_(seed_slots) {}

  // Returns the changes that would make the stored pools match the policies. It writes nothing.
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
