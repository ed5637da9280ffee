#pragma once

#include "control/change_notifier.hpp"
#include "control/idempotency.hpp"
#include "store/store.hpp"

namespace space::control {

// Controls which ports of a sandbox can be reached from outside, and by whom.
class Ports {
 public:
  Ports(store::Store& store, ChangeNotifier& changes) : store_(store), changes_(changes) {}

  // These two are idempotent: a repeat of `key` returns the first result again.
  Task<ExposedPort> open(OrgId org, RequestKey key, SandboxId sandbox, int64_t port,
                         Visibility visibility);
  Task<ExposedPort> close(OrgId org, RequestKey key, SandboxId sandbox, int64_t port);
  Task<std::vector<ExposedPort>> list(OrgId org, SandboxId sandbox);

  // Checks that a client, with or without a token for the port, may reach it. Returns the sandbox's
  // organisation, or throws. A client without a token gets the same error for a private port as for
  // a sandbox that does not exist.
  Task<OrgId> admit(SandboxId sandbox, int64_t port, bool has_token);
  // Repeats `admit` after each change to the sandbox. It never returns, and throws as soon as the
  // client is no longer allowed.
  Task<> throw_when_refused(SandboxId sandbox, int64_t port, bool has_token);

 private:
  Task<ExposedPort> change(const OrgId& org, const RequestKey& key, const SandboxId& sandbox,
                           int64_t port, std::optional<Visibility> visibility);

  store::Store& store_;
  ChangeNotifier& changes_;
};

}  // namespace space::control
