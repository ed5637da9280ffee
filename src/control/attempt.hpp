#pragma once

#include "control/changes.hpp"
#include "control/egress.hpp"
#include "control/stock.hpp"
#include "control/templates.hpp"
#include "control/volumes.hpp"
#include "model/lifecycle.hpp"
#include "store/store.hpp"
#include "worker/bases.hpp"
#include "worker/engines.hpp"
#include "worker/snapshots.hpp"

namespace space::control {

// What the steps work with on this node.
struct Machinery {
  worker::Worker& worker;
  worker::Engines& engines;
  runtime::Runtime& runtime;  // For new machines.
  worker::Bases& bases;
  worker::Snapshots& snapshots;
  Egress& egress;
  Templates& templates;
  Volumes& volumes;
  const Quotas& quotas;
  Stock& stock;
};

// One attempt at one operation: the work of its step, and the record of its success. An attempt may
// be cut short anywhere, so each step copes with whatever an earlier one left.
class Attempt {
 public:
  Attempt(store::Store& store, Changes& changes, const Machinery& node, Transition plan,
          Sandbox sandbox, Operation operation)
      : store_(store),
        changes_(changes),
        node_(node),
        plan_(plan),
        sandbox_(std::move(sandbox)),
        operation_(std::move(operation)),
        fallback_(plan.from) {}

  // `wake` is called for each sandbox that the step adds.
  Task<> run(std::function<void(const SandboxId&)> wake);

  // After a failure: the state that the sandbox is left in, or none if there is no way back and the
  // step must be tried again.
  std::optional<SandboxState> fallback() const { return fallback_; }

 private:
  using Change = std::function<void(store::Records&, Sandbox&)>;

  Task<> create();
  Task<worker::Library::Loan> adopt_template();
  Task<> start();
  Task<> update();
  Task<> pause();
  Task<> resume();
  Task<> suspend();
  Task<> restore();
  Task<> stop();
  Task<> checkpoint();
  Task<> fork(std::function<void(const SandboxId&)> wake);
  Task<> rollback();
  Task<> destroy();

  // Records the snapshot, together with `change`, once it is durable. If that fails, the sandbox is
  // left as it was.
  Task<> take_snapshot(SnapshotPurpose purpose, Change change);
  Task<> save_and_record(SnapshotPurpose purpose, const Change& change);
  Task<bool> has_snapshot();
  Task<> freeze();
  // Undoes `freeze`, if that did anything. If it cannot, the sandbox counts as paused.
  Task<> thaw();
  Task<Child> until_started(SandboxId child);

  // Each changes the sandbox as it is stored now.
  Task<> record(Change change);
  Task<> finish(Change change = {});

  worker::BootRequest boot_request() const {
    return {.id = id(),
            .size = sandbox_.spec.size(),
            .env = sandbox_.environment(),
            .org = sandbox_.org_id};
  }
  const SandboxId& id() const { return sandbox_.id; }
  SnapshotId snapshot_id() const { return snapshot_of(operation_.id); }
  runtime::Runtime& engine() const { return node_.engines.runtime_for(sandbox_.engine); }

  store::Store& store_;
  Changes& changes_;
  const Machinery& node_;
  Transition plan_;
  Sandbox sandbox_;
  Operation operation_;
  Outcome outcome_;
  bool has_frozen_ = false;
  std::optional<SandboxState> fallback_;
};

}  // namespace space::control
