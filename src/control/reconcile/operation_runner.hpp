#pragma once

#include "control/core.hpp"
#include "model/lifecycle.hpp"
#include "telemetry/traces.hpp"

namespace space::control {

// A step that has been recorded as begun.
struct ClaimedStep {
  Transition plan;
  Sandbox sandbox;
  Operation operation;
  OrgId principal;  // In whose turn its machine starts.
  bool is_node_lost = false;
};

// One attempt at one operation: the work of its step, and the record of its success. An attempt may
// be cut short anywhere, so each step copes with whatever an earlier one left.
class OperationRunner {
 public:
  OperationRunner(Core& core, const ClaimedStep& decision)
      : core_(core),
        store_(core.store),
        plan_(decision.plan),
        sandbox_(decision.sandbox),
        operation_(decision.operation),
        principal_(decision.principal),
        is_node_lost_(decision.is_node_lost),
        fallback_(plan_.from) {}

  Task<> run();

  // After a failure: the state that the sandbox is left in, or none if there is no way back and the
  // step must be tried again.
  std::optional<SandboxState> fallback() const { return fallback_; }

 private:
  using Change = std::function<void(store::Records&, Sandbox&)>;

  Task<> take_step();
  Task<> create();
  Task<std::string> boot_new(telemetry::Phases& phases);
  Task<Release> adopt_template();
  Task<> start();
  Task<> update();
  Task<> pause();
  Task<> resume();
  Task<> suspend();
  Task<> restore();
  Task<> stop();
  Task<> checkpoint();
  Task<> fork();
  Task<> rollback();
  Task<> destroy();

  // Records the snapshot, together with `change`, once it is durable. If that fails, the sandbox is
  // left as it was.
  Task<> take_snapshot(SnapshotPurpose purpose, Change change);
  Task<> save_and_record(SnapshotPurpose purpose, const Change& change);
  Task<> undo_snapshot();
  Task<bool> has_snapshot();
  Task<> freeze();
  // Undoes `freeze`, if that did anything. If it cannot, the sandbox counts as paused.
  Task<> thaw();
  Task<Child> until_started(SandboxId child);

  // Finds it a node, and records that before anything of it is there. One that has a node stays.
  Task<Node> place(PlacementRequest need);
  Task<> place_for(SnapshotId snapshot, bool with_memory);
  PlacementRequest placement_for(const Snapshot& snapshot, bool with_memory) const;
  template <class Request>
  auto ask(const Request& request) {
    return core_.fleet.ask(sandbox_.node_id, request);
  }
  template <class Request>
  Task<> tell(Request request) {
    co_await ask(request);
  }
  bool has_node() const { return core_.fleet.is_node(sandbox_.node_id) && !is_node_lost_; }
  Task<bool> machine_runs();
  // With whatever else is left of it there.
  Task<> remove_machine(bool for_good);

  // Each changes the sandbox as it is stored now, unless it has since been given to another node.
  Task<> record(Change change);
  Task<> record_within_quota(Change change);
  Task<> finish(Change change = {});

  node::GuestConfig tenant() const {
    return {principal_, sandbox_.spec.size(), core_.sealer.environment_of(sandbox_)};
  }
  const SandboxId& id() const { return sandbox_.id; }
  SnapshotId snapshot_id() const { return snapshot_of(operation_.id); }
  Core& core_;
  store::Store& store_;
  Transition plan_;
  Sandbox sandbox_;
  Operation operation_;
  OrgId principal_;
  bool is_node_lost_;
  std::string span_ = telemetry::begin_span(operation_.traceparent.value_or(""));
  Outcome outcome_;
  bool has_frozen_ = false;
  bool may_be_recorded_ = false;  // Its snapshot, by a commit whose answer never came.
  std::optional<SandboxState> fallback_;
};

}  // namespace space::control
