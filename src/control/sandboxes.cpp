#include "control/sandboxes.hpp"

#include "control/ledger.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

constexpr size_t kLargestBacklog = 2000;
constexpr Duration kReadyLimit = 45s;

// Reads, and again after each change, until `is_enough` or `limit` has passed. Returns the last.
template <class Read, class Enough>
Task<std::invoke_result_t<Read, Records&>> read_until(store::Store& store, Changes& changes,
                                                      const SandboxId& id, Duration limit,
                                                      Read read, Enough is_enough) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  Changes::Watch watch{changes, id};
  for (;;) {
    auto result = co_await store.read(read);
    const auto left =
        std::chrono::duration_cast<Duration>(deadline - std::chrono::steady_clock::now());
    if (is_enough(result) || left <= 0s) co_return result;
    if (!co_await finishes_within(left, watch.next())) co_return result;
  }
}

}  // namespace

Engine Sandboxes::engine_for(const SandboxSpec& spec) const {
  if (!spec.engine || spec.engine == placement_.engine || placement_.fallback)
    return placement_.engine;
  const auto problem = placement_.problems.find(*spec.engine);
  throw invalid_field(
      "runtime", quote(name_of(*spec.engine)), " is not available, since this server runs ",
      name_of(placement_.engine), ": leave the field out, or start the server with --runtime ",
      name_of(*spec.engine), " or --runtime-fallback",
      problem == placement_.problems.end() ? "" : ". It could not use " + problem->second);
}

Task<Operation> Sandboxes::accept(const OrgId& org, const RequestKey& key, json::value request,
                                  std::function<Operation(Records&)> make) {
  const Operation operation = co_await store_.write([&](Records& records) {
    const std::string id = once(records, org, key, request, [&] { return make(records).id.str(); });
    return referenced(records.operation(OperationId::parse(id)));
  });
  if (!is_terminal(operation.state)) reconciler_.wake(operation.sandbox_id);
  co_return operation;
}

Task<Operation> Sandboxes::create(OrgId org, RequestKey key, SandboxSpec spec) {
  validate(spec);
  spec.template_ref = TemplateRef::parse(spec.template_ref).str();
  const bool overloaded = reconciler_.backlog() >= kLargestBacklog;
  co_return co_await accept(org, key, to_json(spec), [&](Records& records) {
    if (overloaded)
      throw Error(Code::no_capacity, kLargestBacklog, " sandboxes are already waiting their turn");
    const Time time = now();
    const Sandbox sandbox{.id = SandboxId::generate(),
                          .org_id = org,
                          .spec = spec,
                          .engine = engine_for(spec),
                          .created_at = time,
                          .updated_at = time};
    records.save(sandbox);
    return ledger::enqueue(records, sandbox, OperationKind::create_sandbox);
  });
}

Task<Operation> Sandboxes::remove(OrgId org, RequestKey key, SandboxId id) {
  co_return co_await accept(org, key, to_json(id), [&](Records& records) {
    Sandbox sandbox = ledger::visible_sandbox(records, org, id);
    ledger::set_state(records, sandbox, SandboxState::deleting);
    return ledger::enqueue(records, sandbox, OperationKind::delete_sandbox);
  });
}

Task<Sandbox> Sandboxes::get(OrgId org, SandboxId id) {
  co_return co_await store_.read(
      [&](Records& records) { return ledger::visible_sandbox(records, org, id); });
}

Task<std::vector<Sandbox>> Sandboxes::list(OrgId org, store::Position after, size_t limit) {
  co_return co_await store_.read(
      [&](Records& records) { return records.live_sandboxes(org, after, limit); });
}

Task<> Sandboxes::until_running(OrgId org, SandboxId id) {
  const Sandbox sandbox = co_await read_until(
      store_, changes_, id, kReadyLimit,
      [&](Records& records) { return ledger::visible_sandbox(records, org, id); },
      [](const Sandbox& seen) { return !is_on_its_way(seen.state); });
  if (is_on_its_way(sandbox.state)) {
    throw Error(Code::not_ready, "sandbox ", id, " is still ", name_of(sandbox.state), " after ",
                format_duration(kReadyLimit));
  }
  if (sandbox.state != SandboxState::running) throw not_running(sandbox);
}

Task<Operation> Sandboxes::operation(OrgId org, OperationId id) {
  std::optional<Operation> found =
      co_await store_.read([&](Records& records) { return records.operation(id); });
  if (!found || found->org_id != org) throw Error(Code::not_found, "there is no operation ", id);
  co_return std::move(*found);
}

Task<Operation> Sandboxes::await(Operation operation, Duration limit) {
  if (is_terminal(operation.state) || limit <= 0s) co_return operation;
  co_return co_await read_until(
      store_, changes_, operation.sandbox_id, limit,
      [&](Records& records) { return referenced(records.operation(operation.id)); },
      [](const Operation& seen) { return is_terminal(seen.state); });
}

Task<Sandboxes::EventPage> Sandboxes::events(const Operation& operation, int64_t after,
                                             size_t limit, Duration patience) {
  const auto read = [&](Records& records) {
    return EventPage{records.events(operation.id, after, limit),
                     is_terminal(referenced(records.operation(operation.id)).state)};
  };
  co_return co_await read_until(
      store_, changes_, operation.sandbox_id, patience, read,
      [](const EventPage& page) { return page.is_final || !page.events.empty(); });
}

Task<std::vector<OperationEvent>> Sandboxes::history(SandboxId id, size_t known,
                                                     Duration patience) {
  co_return co_await read_until(
      store_, changes_, id, patience, [&](Records& records) { return records.events_of(id); },
      [known](const auto& events) { return events.size() > known; });
}

Task<std::string> Sandboxes::bind(OrgId org, RequestKey key, SandboxId id, json::value request) {
  co_return co_await store_.write([&](Records& records) {
    ledger::usable_sandbox(records, org, id);
    return once(records, org, key, json::array{to_json(id), request}, new_uuid);
  });
}

}  // namespace space::control
