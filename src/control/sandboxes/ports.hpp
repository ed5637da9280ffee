#pragma once

#include "control/change_notifier.hpp"
#include "control/idempotency.hpp"
#include "store/store.hpp"

namespace space::control {

// Which ports of a sandbox can be reached from outside, and by whom.
class Ports {
 public:
  Ports(store::Store& store, ChangeNotifier& changes) : store_(store), changes_(changes) {}

  // A replay gives the first answer again.
  Task<ExposedPort> open(OrgId org, RequestKey key, SandboxId sandbox, int64_t port,
                         Visibility visibility);
  Task<ExposedPort> close(OrgId org, RequestKey key, SandboxId sandbox, int64_t port);
  Task<std::vector<ExposedPort>> list(OrgId org, SandboxId sandbox);

  // Whether someone may reach a port, with a token for it or without. If so, returns its owner.
  // Without one, a private port and a sandbox that does not exist get the same refusal.
  Task<OrgId> admit(SandboxId sandbox, int64_t port, bool has_token);
  // Throws that refusal as soon as it applies.
  Task<> keep_admitting(SandboxId sandbox, int64_t port, bool has_token);

 private:
  Task<ExposedPort> change(const OrgId& org, const RequestKey& key, const SandboxId& sandbox,
                           int64_t port, std::optional<Visibility> visibility);

  store::Store& store_;
  ChangeNotifier& changes_;
};

}  // namespace space::control
