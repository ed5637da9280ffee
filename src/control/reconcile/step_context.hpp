#pragma once

#include "control/core.hpp"
#include "model/lifecycle.hpp"
#include "telemetry/traces.hpp"

namespace space::control {

// A step that the reconciler has chosen, and has recorded as begun.
struct ClaimedStep {
  Transition plan;
  Sandbox sandbox;
  Operation operation;
  // The organisation whose share of the node's start queue the sandbox uses.
  OrgId principal;
  bool is_node_lost = false;
};

// What every step works with during one attempt: its own copies of the sandbox and the operation,
// and functions that call the sandbox's node, choose a node, and write to the store.
struct StepContext : ClaimedStep {
  // Edits the sandbox inside a transaction. It need not save the sandbox, because `record` does.
  using Change = std::function<void(store::Records&, Sandbox&)>;

  StepContext(Core& services, ClaimedStep claimed)
      : ClaimedStep(std::move(claimed)), core(services) {}

  const SandboxId& id() const { return sandbox.id; }
  bool is_retry() const { return operation.attempts > 1; }
  // The id of the snapshot that this operation takes. Every attempt gets the same id.
  SnapshotId snapshot_id() const { return snapshot_of(operation.id); }
  node::GuestConfig guest_config() const {
    return {principal, sandbox.spec.size(), core.sealer.environment_of(sandbox)};
  }

  // Whether the sandbox is on a node that has not been lost.
  bool has_node() const { return core.fleet.is_node(sandbox.node_id) && !is_node_lost; }
  // Calls the sandbox's node, and returns the reply.
  template <class Request>
  auto ask(const Request& request) {
    return core.fleet.ask(sandbox.node_id, request);
  }
  // Like `ask`, but discards the reply.
  template <class Request>
  Task<> send(Request request) {
    co_await ask(request);
  }
  Task<bool> is_machine_running();
  // These two note in `outcome` which containers were restarted. `restore` returns the digest of
  // the machine's release.
  Task<std::string> restore(SnapshotId snapshot, bool may_preempt = false);
  Task<> thaw();

  enum class Removal : uint8_t {
    temporary,  // The sandbox may get another machine from a snapshot.
    permanent,
  };
  // Destroys the machine, with its disk and everything else that the node keeps for it. Only a
  // single server's log of the sandbox's egress survives a temporary removal.
  Task<> remove_machine(Removal removal);

  // Chooses a node for the sandbox, and records the choice before anything is created there. A
  // sandbox that already has a node stays on it.
  Task<Node> place(PlacementRequest request);

  enum class SnapshotPart : uint8_t { disk_only, memory_and_disk };
  // Places the sandbox on a node that can load that part of the snapshot.
  Task<> place_for(SnapshotId snapshot, SnapshotPart part);
  PlacementRequest placement_for(const Snapshot& snapshot, SnapshotPart part) const;

  // Applies `change` to the stored sandbox, not to this context's copy. Throws if the sandbox has
  // been recovered from a lost node, or given to another, since the step began.
  Task<> record(Change change);
  // Like `record`, but throws if the change would exceed the organisation's quota.
  Task<> record_within_quota(Change change);
  Task<> report_waiting_for(std::optional<std::string> what);
  // Records the operation's success and the sandbox's new state, in one commit with `change`.
  Task<> finish(Change change = {});

  Core& core;
  std::string span = telemetry::begin_span(operation.traceparent.value_or(""));
  // What `finish` stores as the operation's result.
  Outcome outcome;

 private:
  Task<> write(Change change);
};

}  // namespace space::control
