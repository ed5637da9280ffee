#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "control/stock.hpp"

namespace space::control {

// Warm pools and their policies, as an operator sees them. `Stock` does what they say.
class Pools {
 public:
  struct Listed {
    Pool pool;
    std::optional<ReleaseId> release_id;
    int64_t warming_slots = 0;
    int64_t ready_slots = 0;
    std::optional<std::string> problem;  // Why it is not being filled.
  };
  // What a pool or a policy is for. What `resources` leaves out is the template's default.
  struct Subject {
    OrgId org;
    TemplateRef ref;
    Resources resources;
  };

  Pools(store::Store& store, Templates& templates, Stock& stock, OrgId managing_org)
      : store_(store),
        templates_(templates),
        stock_(stock),
        managing_org_(std::move(managing_org)) {}

  // Each replaces the one with the same key, if there is one.
  Task<Listed> put(Subject subject, Pool pool);
  Task<PoolPolicy> put(Subject subject, PoolPolicy policy);
  Task<std::vector<Listed>> list();
  Task<Listed> get(PoolId id);
  // It stays so, even if a policy made it.
  Task<Listed> disable(PoolId id);
  Task<std::vector<PoolPolicy>> policies();

  Task<Stock::Room> room() { return stock_.room(); }

  Task<std::optional<BasePolicy>> base_policy(OrgId org, std::string name);
  Task<BasePolicy> edit_base_policy(OrgId org, std::string name,
                                    std::function<void(BasePolicy&)> edit);

 private:
  template <class Record>
  Task<Release> identify(Subject subject, Record& record);

  store::Store& store_;
  Templates& templates_;
  Stock& stock_;
  OrgId managing_org_;
};

}  // namespace space::control
