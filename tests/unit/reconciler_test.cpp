// Runs the real reconciler on a real SQLite store. Only the node and the clock are fakes, so these
// tests need neither root nor a hypervisor.
#include "control/reconcile/reconciler.hpp"

#include <atomic>

#include "base/defer.hpp"
#include "control/reconcile/recovery.hpp"
#include "control/sandboxes/sandboxes.hpp"
#include "support.hpp"

namespace space::control {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// A clock that stands still until a test advances it.
class ManualClock final : public Clock {
 public:
  Time now() const override { return now_; }

  Task<> sleep_until(Time time) override {
    const auto sleep = sleeps_.emplace(now(), time);
    const Defer forget{[&] { sleeps_.erase(sleep); }};
    changed_.notify_all();
    co_await changed_.until([&] { return now() >= time; });
  }

  void advance(Duration duration) {
    now_ = now() + duration;
    changed_.notify_all();
  }

  // Waits until a task has begun a sleep of exactly `duration` at the present time.
  Task<> until_sleeping_for(Duration duration) {
    co_await changed_.until([&] { return sleeps_.contains({now(), now() + duration}); });
  }

 private:
  std::atomic<Time> now_{space::now()};
  std::multiset<std::pair<Time, Time>> sleeps_;  // The start and end of each sleep in progress.
  Notifier changed_;
};

// One node with room for one machine. A test names the calls that should fail or hang.
class FakeFleet final : public Fleet {
 public:
  static constexpr const char* kExitReason = "the guest kernel panicked";

  std::map<std::string, Error> failing;
  std::set<std::string> hanging;
  bool is_machine_running = false;
  // The names of the calls so far, without those that only inspect or collect garbage.
  std::vector<std::string> calls;

  Task<> until_called(std::string name) {
    co_await called_.until([&] { return std::ranges::count(calls, name) > 0; });
  }

  Task<json::value> call(Location /*node*/, rpc::Message message) override {
    const std::string& name = message.name;
    if (name == "Collect") co_return to_json(true);
    if (name == "Inspect") co_return to_json(node::Status{.is_running = is_machine_running});
    if (name == "AskUses") co_return to_json(ActivityTimes{});
    calls.push_back(name);
    called_.notify_all();
    if (hanging.contains(name)) co_await sleep_forever();
    if (failing.contains(name)) throw Error{failing.at(name)};
    co_return execute(name);
  }

  Task<std::unique_ptr<guest_client::GuestCall>> call_guest(Location /*node*/, SandboxId /*id*/,
                                                            Use /*use*/) override {
    throw Error(Code::internal, "the fake node has no guests");
  }
  bool is_node(const Location& /*node*/) const override { return true; }
  Task<std::vector<Node>> nodes() override { co_return std::vector<Node>(1); }
  std::vector<Location> locations() const override { return {Location{}}; }
  Task<Node> place(PlacementRequest /*request*/) override { co_return Node{}; }
  MachineHealth health(const Location& /*node*/, const SandboxId& /*id*/) const override {
    return {};
  }
  bool is_schedulable() const override { return true; }
  std::vector<Release> system_releases() const override { return {seed()}; }
  std::optional<Release> system_release(const std::string& name) const override {
    return name == "seed" ? std::optional{seed()} : std::nullopt;
  }
  Engine engine_for(std::optional<Engine> /*wanted*/) const override { return Engine::gvisor; }

  static Release seed() {
    return {.template_name = "seed", .digest = "sha256:" + std::string(64, 'a')};
  }

 private:
  json::value execute(const std::string& name) {
    if (name == "Create" || name == "Restore") {
      is_machine_running = true;
      return name == "Create" ? to_json(seed().digest) : to_json(node::Restored{seed().digest});
    }
    if (name == "Stop" || name == "Destroy") is_machine_running = false;
    if (name == "Stop") return to_json(std::string{kExitReason});
    if (name == "Thaw") return json::array{};
    if (name == "Capture") return to_json(node::Captured{.memory_mib = Size{}.memory_mib});
    if (name == "Secure") return to_json(SnapshotSize{.bytes = 4096});
    return to_json(rpc::Done{});
  }

  Notifier called_;
};

// A control plane with one organisation and, once a test has created it, one sandbox.
struct TestServer {
  Executor executor;
  TempFolder folder;
  store::Store store{(folder / "db").string()};
  Bus bus{nullptr};
  FakeFleet fleet;
  ManualClock clock;
  SecretSealer sealer{std::string(32, 'k'), {}};
  http::Certificate root = http::Certificate::make_root("test");
  Core core{store, bus, fleet, sealer, root, {.queue_limit = 10}, clock};
  Sandboxes sandboxes{core};
  std::optional<Reconciler> reconciler;
  OrgId org = OrgId::generate();
  SandboxId id;

  Task<> start_reconciler() {
    co_await reconciler.emplace(executor, core, WarmPoolSettings{org}).start();
  }
  Task<> stop_reconciler() {
    if (reconciler) co_await reconciler->stop();
    reconciler.reset();
  }

  Task<Operation> submit_create(std::optional<IdlePolicy> idle_policy = {}) {
    const SandboxSpec spec{.template_ref = "seed", .idle_policy = std::move(idle_policy)};
    const Operation accepted = co_await sandboxes.create(org, fresh_key(), spec);
    id = accepted.sandbox_id;
    co_return accepted;
  }
  Task<Operation> submit(OperationKind kind) { return sandboxes.act(org, fresh_key(), id, kind); }
  Task<Operation> until_ended(Operation operation) {
    return sandboxes.await(std::move(operation), 1h);
  }

  // Creates a running sandbox, and forgets the calls that this took.
  Task<> boot(std::optional<IdlePolicy> idle_policy = {}) {
    const Operation accepted = co_await submit_create(std::move(idle_policy));
    const Operation ended = co_await until_ended(accepted);
    EXPECT_EQ(ended.state, OperationState::succeeded);
    fleet.calls.clear();
  }
  // Submits an operation, and returns it as it has ended.
  Task<Operation> perform(OperationKind kind) {
    const Operation accepted = co_await submit(kind);
    co_return co_await until_ended(accepted);
  }

  Task<Sandbox> sandbox() { co_return store::referenced(co_await sandboxes.find(id)); }
  Task<> expect_state(SandboxState expected) {
    const Sandbox stored = co_await sandbox();
    EXPECT_STREQ(name_of(stored.state), name_of(expected));
  }
  Task<> until_state(SandboxState state) {
    return until_stored(store, core.changes, id, [this, state](store::Records& records) {
      return store::referenced(records.sandboxes.find(id)).state == state;
    });
  }

  static RequestKey fresh_key() { return {"test", new_uuid()}; }
};

void with_server(const std::function<Task<>(TestServer&)>& test) {
  run_loop([&](Executor executor) -> Task<> {
    TestServer server{std::move(executor)};
    co_await server.store.write([&](store::Records& records) {
      records.orgs.save(Org{server.org, "test", "test", now(), now()});
    });
    co_await server.start_reconciler();
    co_await finally(with_deadline(1min, "the test", test(server)), server.stop_reconciler());
  });
}

void expect_failed(const Operation& operation, std::string_view message) {
  EXPECT_STREQ(name_of(operation.state), "failed");
  EXPECT_EQ(operation.failure.value_or(Failure{}).message, message);
}

TEST(Reconciler, ACreateBootsAMachine) {
  with_server([](TestServer& server) -> Task<> {
    const Operation accepted = co_await server.submit_create();
    const Operation create = co_await server.until_ended(accepted);
    EXPECT_EQ(create.state, OperationState::succeeded);
    EXPECT_EQ(create.attempts, 1);
    EXPECT_TRUE(create.completed_at == server.clock.now());
    const Sandbox sandbox = co_await server.sandbox();
    EXPECT_EQ(sandbox.state, SandboxState::running);
    EXPECT_EQ(sandbox.template_digest, FakeFleet::seed().digest);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Create"));
  });
}

TEST(Reconciler, AWaitThatTimesOutShowsThatTheOperationHasBegun) {
  with_server([](TestServer& server) -> Task<> {
    server.fleet.hanging.insert("Create");
    const Operation accepted = co_await server.submit_create();
    std::optional<Operation> seen;
    co_await both(store_result(server.sandboxes.await(accepted, 500ms), seen),
                  server.fleet.until_called("Create"));
    EXPECT_EQ(seen.value().state, OperationState::running);
  });
}

TEST(Reconciler, AFailedCreateRemovesItsMachine) {
  with_server([](TestServer& server) -> Task<> {
    server.fleet.failing.emplace("Create", Error(Code::internal, "no boot"));
    const Operation accepted = co_await server.submit_create();
    expect_failed(co_await server.until_ended(accepted), "no boot");
    co_await server.expect_state(SandboxState::failed);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Create", "Destroy"));
  });
}

TEST(Reconciler, AFailedSuspendLeavesTheSandboxRunning) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.failing.emplace("Capture", Error(Code::internal, "no capture"));
    expect_failed(co_await server.perform(OperationKind::suspend_sandbox), "no capture");
    co_await server.expect_state(SandboxState::running);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Freeze", "Capture", "Discard", "Thaw"));
  });
}

TEST(Reconciler, AFailedThawLeavesTheSandboxPaused) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.failing.emplace("Thaw", Error(Code::internal, "no thaw"));
    expect_failed(co_await server.perform(OperationKind::checkpoint_sandbox), "no thaw");
    co_await server.expect_state(SandboxState::paused);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Freeze", "Capture", "Thaw", "Discard"));
  });
}

TEST(Reconciler, AFailedUndoLeavesTheSandboxPausedAndReportsTheFirstError) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.failing.emplace("Capture", Error(Code::internal, "no capture"));
    server.fleet.failing.emplace("Thaw", Error(Code::internal, "no thaw"));
    expect_failed(co_await server.perform(OperationKind::suspend_sandbox), "no capture");
    co_await server.expect_state(SandboxState::paused);
  });
}

TEST(Reconciler, ANodeThatHoldsTheMachineRefusesAPauseAndAStop) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.failing.emplace("Freeze", Error(Code::no_capacity, "held"));
    server.fleet.failing.emplace("Stop", Error(Code::no_capacity, "held"));
    expect_failed(co_await server.perform(OperationKind::pause_sandbox), "held");
    expect_failed(co_await server.perform(OperationKind::stop_sandbox), "held");
    co_await server.expect_state(SandboxState::running);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Freeze", "Stop"));
  });
}

TEST(Reconciler, AFailedWakeLeavesTheSandboxSuspended) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    co_await server.perform(OperationKind::suspend_sandbox);
    server.fleet.failing.emplace("Restore", Error(Code::internal, "no restore"));
    expect_failed(co_await server.perform(OperationKind::wake_sandbox), "no restore");
    co_await server.expect_state(SandboxState::suspended);
  });
}

TEST(Reconciler, ASuspendIsRetriedOnceItsSnapshotIsRecorded) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.failing.emplace("Destroy", Error(Code::internal, "no destroy"));
    const Operation accepted = co_await server.submit(OperationKind::suspend_sandbox);
    co_await server.clock.until_sleeping_for(kRetryInterval);
    co_await server.expect_state(SandboxState::suspending);

    server.fleet.failing.clear();
    server.clock.advance(kRetryInterval);
    const Operation suspend = co_await server.until_ended(accepted);
    EXPECT_EQ(suspend.state, OperationState::succeeded);
    co_await server.expect_state(SandboxState::suspended);
    EXPECT_THAT(server.fleet.calls,
                ElementsAre("Freeze", "Capture", "Secure", "Destroy", "Destroy"));
  });
}

TEST(Reconciler, AnOutageIsRetriedAfterTheIntervalAndGivenUpAtTheLimit) {
  with_server([](TestServer& server) -> Task<> {
    server.fleet.failing.emplace("Create", rpc::unreachable("the node is away"));
    const Operation accepted = co_await server.submit_create();
    for (int64_t attempts = 1; attempts <= kMaxAttempts; ++attempts) {
      co_await server.clock.until_sleeping_for(kRetryInterval);
      const Operation waiting = co_await server.sandboxes.operation(server.org, accepted.id);
      EXPECT_EQ(waiting.state, OperationState::queued);
      EXPECT_EQ(waiting.attempts, attempts);
      server.clock.advance(kRetryInterval);
    }
    expect_failed(co_await server.until_ended(accepted), "the node is away");
    co_await server.expect_state(SandboxState::failed);
    EXPECT_EQ(std::ranges::count(server.fleet.calls, "Create"), kMaxAttempts);
  });
}

TEST(Reconciler, ADeleteOvertakesABoot) {
  with_server([](TestServer& server) -> Task<> {
    server.fleet.hanging.insert("Create");
    const Operation accepted = co_await server.submit_create();
    co_await server.fleet.until_called("Create");

    const Operation deletion = co_await server.perform(OperationKind::delete_sandbox);
    EXPECT_EQ(deletion.state, OperationState::succeeded);
    const Operation create = co_await server.until_ended(accepted);
    EXPECT_EQ(create.state, OperationState::canceled);
    co_await server.expect_state(SandboxState::deleted);
    // The cancelled create cleans up after itself, and then the delete does its own work.
    EXPECT_THAT(server.fleet.calls, ElementsAre("Create", "Destroy", "Destroy"));
  });
}

TEST(Reconciler, AnIdleSandboxIsSuspendedAtItsDeadline) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot(IdlePolicy::of_timeout(10min, IdleAction::suspend));
    server.clock.advance(10min - 1s);
    co_await server.clock.until_sleeping_for(1s);
    co_await server.expect_state(SandboxState::running);
    EXPECT_THAT(server.fleet.calls, IsEmpty());

    server.clock.advance(1s);
    co_await server.until_state(SandboxState::suspended);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Freeze", "Capture", "Secure", "Destroy"));
  });
}

TEST(Reconciler, AnOperationThatCannotStartInTimeExpires) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    co_await server.stop_reconciler();
    const Operation accepted = co_await server.submit(OperationKind::pause_sandbox);
    server.clock.advance(kStartDeadline + 1s);
    co_await server.start_reconciler();

    const Operation expired = co_await server.until_ended(accepted);
    EXPECT_EQ(expired.state, OperationState::expired);
    EXPECT_EQ(expired.failure.value_or(Failure{}).code, Code::deadline);
    co_await server.expect_state(SandboxState::running);
    EXPECT_THAT(server.fleet.calls, IsEmpty());
  });
}

TEST(Reconciler, ACrashedMachineFailsItsSandboxAndKeepsItsDisk) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.is_machine_running = false;
    server.core.changes.publish_work(server.id);  // As the node's report of the exit does.
    co_await server.until_state(SandboxState::failed);
    const Sandbox sandbox = co_await server.sandbox();
    EXPECT_EQ(sandbox.failure, FakeFleet::kExitReason);
    EXPECT_THAT(server.fleet.calls, ElementsAre("Stop"));
  });
}

TEST(Reconciler, TheNextServerRepeatsAnInterruptedStep) {
  with_server([](TestServer& server) -> Task<> {
    co_await server.boot();
    server.fleet.hanging.insert("Destroy");
    const Operation accepted = co_await server.submit(OperationKind::suspend_sandbox);
    co_await server.fleet.until_called("Destroy");
    co_await server.stop_reconciler();
    co_await server.expect_state(SandboxState::suspending);

    server.fleet.hanging.clear();
    server.fleet.calls.clear();
    co_await server.start_reconciler();
    const Operation suspend = co_await server.until_ended(accepted);
    EXPECT_EQ(suspend.state, OperationState::succeeded);
    EXPECT_EQ(suspend.attempts, 2);
    co_await server.expect_state(SandboxState::suspended);
    // The first attempt recorded the snapshot, so the second does not take another.
    EXPECT_THAT(server.fleet.calls, ElementsAre("Destroy"));
  });
}

// The node is lost during a checkpoint, after an earlier checkpoint has been recorded.
Task<> lose_node_during_checkpoint(TestServer& server, SandboxState origin, size_t expected_wakes) {
  co_await server.boot();
  co_await server.perform(OperationKind::checkpoint_sandbox);
  if (origin == SandboxState::paused) co_await server.perform(OperationKind::pause_sandbox);
  server.fleet.hanging.insert("Capture");
  server.fleet.calls.clear();
  co_await server.submit(OperationKind::checkpoint_sandbox);
  co_await server.fleet.until_called("Capture");
  co_await server.stop_reconciler();
  co_await server.store.write([&](store::Records& records) {
    const Node lost{.id = NodeId::generate(), .state = NodeState::lost};
    records.nodes.save(lost);
    Sandbox sandbox = store::referenced(records.sandboxes.find(server.id));
    sandbox.node_id = lost.id;
    recover(records, server.clock, sandbox);
    EXPECT_EQ(records.operations.open_for(server.id).size(), expected_wakes);
  });
  co_await server.expect_state(SandboxState::suspended);
}

TEST(Reconciler, RecoveryWakesOnlyASandboxThatWasRunning) {
  with_server([](TestServer& server) {
    return lose_node_during_checkpoint(server, SandboxState::running, 1);
  });
  with_server([](TestServer& server) {
    return lose_node_during_checkpoint(server, SandboxState::paused, 0);
  });
}

}  // namespace
}  // namespace space::control
