#pragma once

#include <optional>
#include <vector>

#include "control/accounts/quotas.hpp"
#include "control/network/egress.hpp"
#include "control/templates/templates.hpp"

namespace space::control {

// Accepts and follows template builds and image imports, which nodes carry out. A build publishes
// its release and moves its tags in one commit at its end, so a failed build changes no template.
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

  // Records a build, and starts it on a node. If `key` is given, a repeat of the request returns
  // the same build. `fingerprint` is what must match in that repeat.
  Task<Build> submit(OrgId org, BuildRequest request, std::optional<RequestKey> key = {},
                     json::value fingerprint = {});
  // Returns the build, with up to `limit` lines of its log from `offset`. If there are no such
  // lines yet, waits up to `timeout` for one.
  Task<Progress> follow(OrgId org, BuildId id, size_t offset, size_t limit, Duration timeout = {});
  Task<std::vector<Build>> list(OrgId org, std::optional<std::string> template_name,
                                store::Position after, size_t limit);
  // Cancels a build, and returns it once it has ended, or after five minutes.
  Task<Build> cancel(OrgId org, BuildId id);

  // Marks a build as failed because its node is no longer running it. Does nothing if the build has
  // ended.
  static void fail_abandoned(store::Records& records, const BuildId& id);

 private:
  Task<Progress> query_progress(OrgId org, node::FollowBuild request);
  Task<> fail_abandoned(BuildId id);

  store::Store& store_;
  Fleet& fleet_;
  const Egress& egress_;
  const Quotas& quotas_;
  OrgId managing_org_;
  std::vector<std::string> registries_;
};

}  // namespace space::control
