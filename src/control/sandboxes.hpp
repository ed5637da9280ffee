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
  Sandboxes(store::Store& store, Reconciler& reconciler, Changes& changes, Placement placement)
      : store_(store),
        reconciler_(reconciler),
        changes_(changes),
        placement_(std::move(placement)) {}

  Task<Operation> create(OrgId org, RequestKey key, SandboxSpec spec);
  Task<Operation> remove(OrgId org, RequestKey key, SandboxId id);

  Task<Sandbox> get(OrgId org, SandboxId id);
  Task<std::vector<Sandbox>> list(OrgId org, store::Position after, size_t limit);
  // Waits for a sandbox that is on its way. Throws if it is not going to run.
  Task<> until_running(OrgId org, SandboxId id);

  Task<Operation> operation(OrgId org, OperationId id);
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
  Placement placement_;
};

}  // namespace space::control
