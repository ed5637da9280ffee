#pragma once

#include "control/core.hpp"
#include "control/idempotency.hpp"

namespace space::control {

// The requests that callers can make about sandboxes and their operations. A change is only
// recorded here, as an operation, and the reconciler carries it out. The exceptions are
// `set_timeout` and `renew`, which edit the sandbox's record directly. Another organisation's
// sandboxes and operations are reported as not found.
class Sandboxes {
 public:
  explicit Sandboxes(Core& core) : core_(core), store_(core.store), changes_(core.changes) {}

  // Accepts a create. A caller that will fetch the sandbox's signed tokens passes itself as
  // `issuer`, which saves the extra commit that the first fetch would need.
  Task<Operation> create(OrgId org, RequestKey key, SandboxSpec spec,
                         std::optional<Issuer> issuer = {});
  // Queues any operation other than a create. The sandbox's state is not checked now: an operation
  // that does not suit it fails when it reaches the front of the queue.
  Task<Operation> act(OrgId org, RequestKey key, SandboxId id, OperationKind kind,
                      Arguments arguments = {});
  // Deletes up to 1,000 sandboxes that match `filter`, which must name some metadata.
  Task<std::vector<Operation>> remove_all(OrgId org, RequestKey key, SandboxFilter filter);
  // Sets a new idle timeout, and restarts the idle timer. Returns when the timeout will expire, or
  // nullopt if it does not apply in the sandbox's present state.
  Task<std::optional<Time>> set_timeout(OrgId org, RequestKey key, SandboxId id, Duration timeout);

  // Makes a running sandbox's time to live end `term` from now. With `only_longer`, it is never
  // shortened.
  Task<> renew(OrgId org, SandboxId id, Duration term, bool only_longer);
  // Sets how long the sandbox is kept while it is suspended. With nullopt, there is no limit.
  Task<> set_suspended_retention(OrgId org, SandboxId id, std::optional<Duration> retention);

  Task<Sandbox> get(OrgId org, SandboxId id);
  // Finds a sandbox in any organisation. Use it only for a caller who has presented one of that
  // sandbox's own tokens.
  Task<std::optional<Sandbox>> find(SandboxId id);

  using Query = store::SandboxRecords::Query;
  Task<std::vector<Sandbox>> select(OrgId org, Query query, store::Position after, size_t limit);
  Task<std::vector<Sandbox>> list(OrgId org, SandboxFilter filter, store::Position after,
                                  size_t limit);
  // Returns the sandbox once it is running. Waits if it is starting, and wakes it if its idle
  // policy allows that for this `use`, or if it was preempted while running. Throws if it is not
  // going to run, or takes too long.
  Task<Sandbox> until_running(OrgId org, SandboxId id, Use use);
  // Waits up to 10 minutes for the sandbox to leave a transitional state, such as `suspending`.
  Task<> until_stable(OrgId org, SandboxId id);
  // Waits, however long it takes, until the sandbox is neither asleep nor on its way to another
  // state. It wakes nothing. Returns false if the sandbox's processes have ended.
  Task<bool> until_awake(SandboxId id);

  Task<Operation> operation(OrgId org, OperationId id);
  Task<std::optional<Receipt>> receipt(OrgId org, OperationId id);
  // Waits up to `limit` for the operation to end, and returns it as it is then.
  Task<Operation> await(Operation operation, Duration limit);

  struct EventPage {
    std::vector<OperationEvent> events;
    bool is_final = false;  // The operation has ended, so it will have no newer events.
  };
  // Returns the operation's events whose sequence number is greater than `after`. If there are none
  // yet, waits up to `timeout` for one.
  Task<EventPage> events(const Operation& operation, int64_t after, size_t limit,
                         Duration timeout = {});

  // Returns all the events of all of a sandbox's operations. Waits up to `timeout` for there to be
  // more than `known`.
  Task<std::vector<OperationEvent>> history(SandboxId id, size_t known, Duration timeout);

  // Stores an idempotency key for a request that takes effect outside the database, such as a file
  // write in the guest. Returns an id that is the same for every repeat of the request.
  Task<std::string> bind(OrgId org, RequestKey key, SandboxId id, json::value request);

 private:
  Task<Operation> accept(const OrgId& org, const RequestKey& key, json::value request,
                         std::function<Operation(store::Records&)> make);

  Core& core_;
  store::Store& store_;
  ChangeNotifier& changes_;
};

}  // namespace space::control
