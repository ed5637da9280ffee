#pragma once

#include <optional>
#include <vector>

#include "control/accounts/quotas.hpp"
#include "control/network/egress.hpp"
#include "control/templates/templates.hpp"

namespace space::control {

// Imports and builds, which nodes carry out. One publishes its release and moves its tags at its
// very end, or not at all.
class Builds {
 public:
  using Progress = node::BuildProgress;

  // Organisations other than the managing one may import only from `registries`.
  Builds(store::Store& store, Fleet& fleet, const Egress& egress, const Quotas& quotas,
         OrgId managing_org, std::vector<std::string> registries)
      : store_(store),
        fleet_(fleet),
        egress_(egress),
        quotas_(quotas),
        managing_org_(std::move(managing_org)),
        registries_(std::move(registries)) {}

  // `key` may be left out. A replay gives the same build.
  Task<Build> submit(OrgId org, BuildRequest request, std::optional<RequestKey> key = {},
                     json::value fingerprint = {});
  // Up to `limit` lines of its log from `offset`. If there are none yet, waits up to `timeout`.
  Task<Progress> follow(OrgId org, BuildId id, size_t offset, size_t limit, Duration timeout = {});
  Task<std::vector<Build>> list(OrgId org, std::string template_name, store::Position after,
                                size_t limit);
  // Returns once it has ended.
  Task<Build> cancel(OrgId org, BuildId id);

  // For one that its node does not have.
  static void give_up(store::Records& records, Build build);

 private:
  Task<Progress> query_progress(OrgId org, node::FollowBuild request);
  Task<> give_up(BuildId id);

  store::Store& store_;
  Fleet& fleet_;
  const Egress& egress_;
  const Quotas& quotas_;
  OrgId managing_org_;
  std::vector<std::string> registries_;
};

}  // namespace space::control
