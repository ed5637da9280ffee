#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "control/core.hpp"

namespace space::control {

// Stores and lists warm pools and their policies, for the admin API. WarmPoolManager starts and
// stops the machines that they call for.
class Pools {
 public:
  struct Listed {
    Pool pool;
    std::optional<ReleaseId> release_id;
    int64_t warming_slots = 0;
    int64_t ready_slots = 0;
    // The tags that name its release. With none, it serves only creates that give the digest.
    std::vector<std::string> tags;
  };
  enum class IfExists : uint8_t { replace, refuse };
  // The capacity of all nodes, added together.
  struct Capacity {
    NodeReport nodes;
    int64_t spare_engines = 0;  // Counts only the spare engines that are ready.
  };
  // The template and size that a pool or a policy is for. Resources that are not set take the
  // template's defaults.
  struct Subject {
    OrgId org;
    TemplateRef ref;
    Resources resources;
  };

  Pools(Core& core, OrgId managing_org)
      : store_(core.store),
        templates_(core.templates),
        bus_(core.bus),
        fleet_(core.fleet),
        managing_org_(std::move(managing_org)) {}

  // Each of these replaces the pool or policy that has the same `key()`, if there is one.
  Task<Listed> put(Subject subject, Pool pool, IfExists if_exists = IfExists::replace);
  Task<PoolPolicy> put(Subject subject, PoolPolicy policy);
  Task<std::vector<Listed>> list();
  Task<Listed> get(PoolId id);
  // Disables a pool and marks it as manually managed, so that the autoscaler does not refill it.
  Task<Listed> disable(PoolId id);
  // Forgets a pool that was made by hand. A policy that covers it then makes its own again.
  Task<Listed> remove(PoolId id);
  Task<std::vector<PoolPolicy>> policies();

  Task<Capacity> room();

  Task<std::optional<BasePolicy>> base_policy(OrgId org, std::string name);
  Task<BasePolicy> edit_base_policy(OrgId org, std::string name,
                                    std::function<void(BasePolicy&)> edit);

 private:
  template <class Record>
  Task<Release> resolve_subject(Subject subject, Record& record);

  std::vector<std::string> tags_of(store::Records& records, const Pool& pool,
                                   const Release& release) const;

  store::Store& store_;
  Templates& templates_;
  Bus& bus_;
  Fleet& fleet_;
  OrgId managing_org_;
};

}  // namespace space::control
