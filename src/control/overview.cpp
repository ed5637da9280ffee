#include "control/overview.hpp"

#include "telemetry/metrics.hpp"

namespace space::control {

using store::Records;

namespace {

const telemetry::Gauge kSandboxCount{"space_sandboxes", "Of the whole installation, by state"};
const telemetry::Gauge kOperationQueue{"space_open_operations", "Accepted, and not yet ended"};
const telemetry::Gauge kBuildQueue{"space_open_builds", "Imports and builds that wait or run"};
const telemetry::Gauge kPoolSlots{"space_pool_slots", "Machines in warm pools"};
const telemetry::Gauge kNodeCount{"space_nodes", "Workers of a cluster, by state"};
const telemetry::Gauge kDatabaseQueue{"space_database_queue",
                                      "Jobs of this process that wait for the database"};

// Sets the gauge for every state, so that a state with no members reads 0 instead of its last
// count.
template <class State>
void set_each_state(const telemetry::Gauge& gauge, store::StateCounts counts) {
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<State>>(
      [&](auto state) { gauge.set({{"state", state.name}}, counts[state.name]); });
}

void count_all(Records& records) {
  set_each_state<SandboxState>(kSandboxCount, records.sandboxes.count_by_state());
  store::StateCounts operations = records.operations.count_open_by_state();
  for (const char* state : {"queued", "running"})
    kOperationQueue.set({{"state", state}}, operations[state]);
  kBuildQueue.set({}, std::ssize(records.builds.list_unfinished()));
  store::StateCounts slots{{"ready", 0}, {"warming", 0}};
  for (const Slot& slot : records.slots.list())
    slots[slot.is_ready ? "ready" : "warming"] += slot.pool_id ? 1 : 0;
  for (const auto& [state, count] : slots) kPoolSlots.set({{"state", state}}, count);
  store::StateCounts nodes;
  for (const Node& node : records.nodes.list())
    nodes[name_of(node.state)] += node.is_terminated ? 0 : 1;
  set_each_state<NodeState>(kNodeCount, nodes);
}

}  // namespace

Task<std::vector<Sandbox>> Overview::sandboxes(std::string after, size_t limit) {
  co_return co_await store_.read(
      [&](Records& records) { return records.sandboxes.list_all(after, limit); });
}

Task<Sandbox> Overview::sandbox(SandboxId id) {
  auto found = co_await store_.read([&](Records& records) { return records.sandboxes.find(id); });
  if (!found || found->state == SandboxState::deleted)
    throw Error(Code::not_found, "there is no sandbox ", id);
  co_return std::move(*found);
}

Task<std::vector<Operation>> Overview::operations(std::string after, size_t limit) {
  co_return co_await store_.read(
      [&](Records& records) { return records.operations.list_all(after, limit); });
}

Task<Operation> Overview::operation(OperationId id) {
  auto found = co_await store_.read([&](Records& records) { return records.operations.find(id); });
  if (!found) throw Error(Code::not_found, "there is no operation ", id);
  co_return std::move(*found);
}

Task<> Overview::record(AuditEvent event) {
  co_await store_.write([&](Records& records) { records.audit.save(event); });
}

Task<> Overview::forget(AuditEventId id) {
  co_await store_.write([&](Records& records) { records.audit.remove(id); });
}

Task<> Overview::record_failed_login(AuditEvent event, std::optional<std::string> email) {
  constexpr int64_t kMaxPerMinute = 30;
  // Text that names no account is left out, since it may be a password typed in the wrong field.
  if (email) {
    const User user = co_await store_.read([&](Records& records) {
      return records.users.find_by_email(to_lower(trim(*email))).value_or(User{});
    });
    event.actor_id = user.id;
    event.actor_email = user.email;
  }
  FailedLogins& failures = failed_logins_[email ? event.actor_email : "a token"];
  if (now() - failures.since > 1min) failures = {now(), 0, failures.unrecorded};
  if (++failures.recent > kMaxPerMinute) {
    ++failures.unrecorded;
    co_return;
  }
  if (const int64_t count = std::exchange(failures.unrecorded, 0))
    event.detail.as_object()["unrecorded_failures"] = count;
  co_await record(std::move(event));
}

Task<std::vector<Overview::AuditEntry>> Overview::audit_events(store::Position after,
                                                               size_t limit) {
  co_return co_await store_.read([&](Records& records) {
    std::vector<AuditEntry> entries;
    for (AuditEvent& event : records.audit.list(after, limit)) {
      const auto key = event.key_id ? records.api_keys.find(*event.key_id) : std::nullopt;
      entries.push_back({std::move(event), key ? std::optional{key->name} : std::nullopt});
    }
    return entries;
  });
}

Task<> Overview::export_gauges() {
  return telemetry::sample_for_scrapes([this] { return sample(); });
}

Task<> Overview::sample() {
  kDatabaseQueue.set({{"kind", "read"}}, store_.reads_waiting());
  kDatabaseQueue.set({{"kind", "write"}}, store_.writes_waiting());
  return store_.read(count_all);
}

}  // namespace space::control
