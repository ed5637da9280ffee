#pragma once

#include "control/core.hpp"
#include "control/idempotency.hpp"

namespace space::control {

// What callers can ask about sandboxes and their operations. Requests are only recorded here; the
// reconciler carries them out. Nothing of another organisation is ever found.
class Sandboxes {
 public:
  explicit Sandboxes(Core& core) : core_(core), store_(core.store), changes_(core.changes) {}

  // A caller that will fetch the sandbox's signed tokens names itself as `issuer`, which saves the
  // commit that the first fetch would cost.
  Task<Operation> create(OrgId org, RequestKey key, SandboxSpec spec,
                         std::optional<Issuer> issuer = {});
  // Any operation but a create. One that does not suit the sandbox's state fails in its turn.
  Task<Operation> act(OrgId org, RequestKey key, SandboxId id, OperationKind kind,
                      Arguments arguments = {});
  // Deletes up to 1,000 of those that match, which must be narrowed by metadata.
  Task<std::vector<Operation>> remove_all(OrgId org, RequestKey key, SandboxFilter filter);
  // Restarts the idle clock, with a new limit. Returns when it will run out, unless it is asleep.
  Task<std::optional<Time>> set_timeout(OrgId org, RequestKey key, SandboxId id, Duration timeout);

  // Ends the lease of a sandbox that runs `term` from now. With `only_longer`, never sooner than it
  // would.
  Task<> renew(OrgId org, SandboxId id, Duration term, bool only_longer);

  Task<Sandbox> get(OrgId org, SandboxId id);
  // For a caller who has shown a token of the sandbox's own, and names no organisation.
  Task<std::optional<Sandbox>> find(SandboxId id);

  using Choice = std::function<bool(const Sandbox&)>;
  Task<std::vector<Sandbox>> select(OrgId org, Choice choice, store::Position after, size_t limit,
                                    bool oldest_first);
  Task<std::vector<Sandbox>> list(OrgId org, SandboxFilter filter, store::Position after,
                                  size_t limit);
  // Waits for a sandbox that is on its way, and wakes one whose policy has it wake for that use.
  // Throws if it is not going to run.
  Task<Sandbox> until_running(OrgId org, SandboxId id, Use use);
  // Waits a while for the operation that is under way, whichever way it goes.
  Task<> until_stable(OrgId org, SandboxId id);

  Task<Operation> operation(OrgId org, OperationId id);
  Task<std::optional<Receipt>> receipt(OrgId org, OperationId id);
  // The operation as it is when it ends, or when `limit` has passed.
  Task<Operation> await(Operation operation, Duration limit);

  struct EventPage {
    std::vector<OperationEvent> events;
    bool is_final = false;  // The operation has ended, so it will have no newer events.
  };
  // If there are none after `after`, waits up to `timeout` for one.
  Task<EventPage> events(const Operation& operation, int64_t after, size_t limit,
                         Duration timeout = {});

  // Every event of every operation of a sandbox, once there are more than `known`, or after
  // `timeout`.
  Task<std::vector<OperationEvent>> history(SandboxId id, size_t known, Duration timeout);

  // Binds a key to a request whose effect is elsewhere, and returns an id that is the same on a
  // replay.
  Task<std::string> bind(OrgId org, RequestKey key, SandboxId id, json::value request);

 private:
  Task<Operation> accept(const OrgId& org, const RequestKey& key, json::value request,
                         std::function<Operation(store::Records&)> make);

  Core& core_;
  store::Store& store_;
  ChangeNotifier& changes_;
};

}  // namespace space::control
