#pragma once

#include "control/idempotency.hpp"
#include "control/reconciler.hpp"

namespace space::control {

struct Placement {
  Engine engine = Engine::gvisor;  // This node's.
  bool fallback = false;           // Whether it may stand in for one that a caller asks for.
  std::map<Engine, std::string> problems;  // Why others, that were tried, do not work here.
};

// What callers can ask about sandboxes and their operations. Requests are only recorded here; the
// reconciler carries them out. Nothing of another organisation is ever found.
class Sandboxes {
 public:
  Sandboxes(store::Store& store, Reconciler& reconciler, Changes& changes, const Machinery& node,
            Placement placement)
      : store_(store),
        reconciler_(reconciler),
        changes_(changes),
        node_(node),
        placement_(std::move(placement)) {}

  Task<Operation> create(OrgId org, RequestKey key, SandboxSpec spec);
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
  Task<std::optional<SandboxId>> find_id(std::function<bool(const SandboxId&)> fits);

  using Choice = std::function<bool(const Sandbox&)>;
  Task<std::vector<Sandbox>> select(OrgId org, Choice choice, store::Position after, size_t limit,
                                    bool oldest_first);
  Task<std::vector<Sandbox>> list(OrgId org, SandboxFilter filter, store::Position after,
                                  size_t limit);
  // Waits for a sandbox that is on its way, and wakes one whose policy has it wake for that use.
  // Throws if it is not going to run.
  Task<> until_running(OrgId org, SandboxId id, Use use);
  // Waits a while for the operation that is under way, whichever way it goes.
  Task<> until_resting(OrgId org, SandboxId id);

  Task<Operation> operation(OrgId org, OperationId id);
  Task<std::optional<Receipt>> receipt(OrgId org, OperationId id);
  // The operation as it is when it ends, or when `limit` has passed.
  Task<Operation> await(Operation operation, Duration limit);

  struct EventPage {
    std::vector<OperationEvent> events;
    bool is_final = false;  // The operation has ended, so it will have no newer events.
  };
  // If there are none after `after`, waits up to `patience` for one.
  Task<EventPage> events(const Operation& operation, int64_t after, size_t limit,
                         Duration patience = {});

  // Every event of every operation of a sandbox, once there are more than `known`, or after
  // `patience`.
  Task<std::vector<OperationEvent>> history(SandboxId id, size_t known, Duration patience);

  // Binds a key to a request whose effect is elsewhere, and returns an id that is the same on a
  // replay.
  Task<std::string> bind(OrgId org, RequestKey key, SandboxId id, json::value request);

 private:
  Engine engine_for(const SandboxSpec& spec) const;
  Task<Operation> accept(const OrgId& org, const RequestKey& key, json::value request,
                         std::function<Operation(store::Records&)> make);

  store::Store& store_;
  Reconciler& reconciler_;
  Changes& changes_;
  Machinery node_;
  Placement placement_;
};

}  // namespace space::control
