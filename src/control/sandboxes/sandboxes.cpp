#include "control/sandboxes/sandboxes.hpp"

#include "control/pools/warm_pool_manager.hpp"
#include "control/reconcile/preemption.hpp"
#include "control/sandboxes/transitions.hpp"
#include "model/deadlines.hpp"
#include "model/lifecycle.hpp"
#include "telemetry/metrics.hpp"

namespace space::control {

using store::Records;
using store::referenced;

namespace {

using Scope = ChangeNotifier::Watch::Scope;

constexpr Duration kReadyTimeout = 45s;

const telemetry::Counter kPoolClaims{
    "space_pool_claims_total", "Creates that a warm pool could have served, and whether one did"};

// Awaits `read()`, and again after each change to the sandbox, until `is_enough` accepts the result
// or `limit` has passed. It then reads once more, since `scope` may have left out a change.
template <class Read, class Enough>
std::invoke_result_t<Read> read_until(ChangeNotifier& changes, const SandboxId& id, Duration limit,
                                      Read read, Enough is_enough, Scope scope = Scope::outcomes) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  ChangeNotifier::Watch watch{changes, id, scope};
  for (;;) {
    auto result = co_await read();
    const auto left =
        std::chrono::duration_cast<Duration>(deadline - std::chrono::steady_clock::now());
    if (is_enough(result) || left <= 0s) co_return result;
    co_await finishes_within(left, watch.next());
  }
}

Sandboxes::Query query_for(SandboxFilter filter) {
  SearchTerms terms = search_terms(filter);
  return {std::move(terms), std::bind_front(&SandboxFilter::matches, std::move(filter))};
}

// Gives a new sandbox the template and size of the snapshot that it starts from, and those of the
// snapshot's environment variables that the request does not override.
void inherit_from_snapshot(Records& records, const Core& core, const OrgId& org,
                           SandboxSpec& spec) {
  const std::optional<Snapshot> snapshot = records.snapshots.find(spec.snapshot_id.value());
  if (!snapshot || snapshot->org_id != org ||
      (snapshot->spec && snapshot->has_expired(core.clock.now())))
    throw Error(Code::not_found, "there is no snapshot ", *spec.snapshot_id);
  const Sandbox source = snapshot->spec
                             ? Sandbox{.spec = *snapshot->spec, .sealed_env = snapshot->sealed_env}
                             : transitions::visible_sandbox(records, org, snapshot->sandbox_id);
  spec.resources =
      (snapshot->spec ? *snapshot
                      : transitions::find_snapshot(records, core.clock, source, snapshot->id.str()))
          .resources;
  spec.template_ref = source.spec.template_ref;
  spec.template_resources = source.spec.template_resources;
  if (source.spec.volume_mounts)
    throw invalid_field("snapshot_id", "is of a sandbox with volumes, which cannot be copied");
  spec.env.merge(core.sealer.unseal_variables(org, source.sealed_env));
  check_environment(spec.env);
}

}  // namespace

Task<Operation> Sandboxes::accept(const OrgId& org, const RequestKey& key, json::value request,
                                  std::function<Operation(Records&)> make) {
  const Operation operation = co_await store_.write([&](Records& records) {
    std::optional<Operation> made;
    const std::string id = run_once(records, org, key, request, [&] {
      made = make(records);
      if (!key.traceparent.empty() && !made->traceparent) {
        made->traceparent = key.traceparent;
        records.operations.save(*made);
      }
      return made->id.str();
    });
    return made ? std::move(*made) : referenced(records.operations.find(OperationId::parse(id)));
  });
  if (!is_terminal(operation.state)) changes_.publish_work(operation.sandbox_id);
  co_return operation;
}

Task<Operation> Sandboxes::create(OrgId org, RequestKey key, SandboxSpec spec,
                                  std::optional<Issuer> issuer) {
  validate(spec);
  if (!spec.snapshot_id) spec.template_ref = TemplateRef::parse(spec.template_ref).str();
  co_await core_.recordings.prepare(org, spec.network_policy);
  std::optional<WarmPoolManager::CreateEvent> event;
  const json::value request = keyed_request(core_.sealer, to_json(spec));
  const Operation accepted = co_await accept(org, key, request, [&](Records& records) {
    Sandbox sandbox{.org_id = org, .spec = spec, .engine = core_.fleet.engine_for(spec.engine)};
    core_.fleet.require_disk_space();
    core_.egress.admit(records, org, sandbox.spec.network_policy);
    if (spec.snapshot_id) {
      inherit_from_snapshot(records, core_, org, sandbox.spec);
    } else {
      const auto found =
          core_.templates.try_resolve(records, org, TemplateRef::parse(spec.template_ref));
      if (found) found->apply_defaults(sandbox.spec);
      if (const auto disk = fit_to_nodes(sandbox.spec.named_resources(), core_.fleet.ceilings()))
        sandbox.spec.resources.disk_mib = disk;
      // Pooled machines have no volumes, and run containers only if their template does.
      if (found && !spec.volume_mounts &&
          (!spec.containers || spec.containers == found->release.config.containers))
        event = WarmPoolManager::claim(records, core_.quotas, found->release, sandbox);
    }
    sandbox.sealed_env = core_.sealer.seal_variables(org, std::exchange(sandbox.spec.env, {}));
    if (spec.volume_mounts) Volumes::create_requested(records, org, *sandbox.spec.volume_mounts);
    const ResourceUsage cost = ResourceUsage::of(sandbox);
    core_.quotas.require_room(records, org,
                              event && event->was_pooled ? cost.without_starting() : cost);
    Operation operation = transitions::admit(records, core_.clock, sandbox);
    sandbox.id = operation.sandbox_id;
    Volumes::reserve(records, sandbox);
    if (issuer) records.token_grants.save(store::TokenGrant{sandbox.id.str(), *issuer});
    return operation;
  });
  if (event) {
    kPoolClaims.add({{"result", event->was_pooled ? "hit" : "miss"}});
    core_.bus.send(Topic::demand, to_text(to_json(*event)));
  }
  co_return accepted;
}

Task<Operation> Sandboxes::act(OrgId org, RequestKey key, SandboxId id, OperationKind kind,
                               Arguments arguments) {
  validate(kind, arguments);
  require_fit(arguments.resources, core_.fleet.ceilings());
  co_await core_.recordings.prepare(org, arguments.network_policy);

  json::value request = to_json(id);
  if (kind != OperationKind::delete_sandbox) request = json::array{request, to_json(arguments)};
  co_return co_await accept(org, key, request, [&](Records& records) {
    const Sandbox sandbox = transitions::visible_sandbox(records, org, id);
    using enum OperationKind;
    // A snapshot's memory caches the state of the mounted volumes. The volumes change afterwards,
    // so they would no longer match a restored copy.
    if (sandbox.spec.volume_mounts &&
        (kind == fork_sandbox || kind == checkpoint_sandbox || kind == rollback_sandbox ||
         kind == enable_sandbox_snapshots))
      throw Error(Code::conflict,
                  "a sandbox with volumes cannot be forked, checkpointed or rolled back")
          .with("reason", "volume_in_use");
    if (arguments.network_policy || kind == start_sandbox || kind == restore_sandbox ||
        kind == wake_sandbox || kind == fork_sandbox)
      core_.egress.require_profiles(sandbox);
    core_.egress.admit(records, org, arguments.network_policy);
    core_.quotas.require_room(records, org, cost_of(sandbox, kind, arguments));
    undo_preemption_for(records, core_.clock, sandbox, kind);
    return transitions::enqueue(records, core_.clock, sandbox, kind, arguments);
  });
}

Task<std::vector<Operation>> Sandboxes::remove_all(OrgId org, RequestKey key,
                                                   SandboxFilter filter) {
  constexpr size_t kMaxAtOnce = 1000;
  if (filter.metadata.empty())
    throw invalid_field("metadata", "must narrow the delete, as in ?metadata.KEY=VALUE");
  // The search comes before the write, which would hold up every other write meanwhile.
  const std::vector<Sandbox> found = co_await list(org, filter, {}, kMaxAtOnce);
  std::vector<Operation> operations;
  co_await store_.write([&](Records& records) {
    const std::string ids = run_once(records, org, key, to_json(filter), [&] {
      std::string made;
      for (const Sandbox& listed : found) {
        const Sandbox whole = referenced(records.sandboxes.find(listed.id));
        if (whole.state == SandboxState::deleted || !filter.matches(whole)) continue;
        made +=
            cat(transitions::enqueue(records, core_.clock, whole, OperationKind::delete_sandbox).id,
                ' ');
      }
      return made;
    });
    for (const std::string_view id : split(ids, ' '))
      operations.push_back(referenced(records.operations.find(OperationId::parse(id))));
  });
  for (const Operation& operation : operations) changes_.publish_work(operation.sandbox_id);
  co_return operations;
}

Task<std::optional<Time>> Sandboxes::set_timeout(OrgId org, RequestKey key, SandboxId id,
                                                 Duration timeout) {
  const std::string answer = co_await store_.write([&](Records& records) {
    return run_once(records, org, key, json::array{to_json(id), to_json(timeout)}, [&] {
      Sandbox sandbox = transitions::visible_sandbox(records, org, id);
      IdlePolicy& policy = sandbox.spec.idle_policy.emplace(sandbox.idle_policy());
      if (sandbox.state == SandboxState::failed || sandbox.state == SandboxState::deleting)
        throw Error(Code::failed_precondition, "sandbox ", id, " is ", public_name(sandbox.state));
      if (!policy.as_timeout())
        throw Error(Code::failed_precondition,
                    "the sandbox's auto_lifecycle is no plain timeout: change it with PATCH");
      policy.stages[0].at = timeout;
      sandbox.updated_at = core_.clock.now();
      sandbox.clocks.note(Use::access, sandbox.updated_at);
      records.sandboxes.save(sandbox);
      return to_text(to_json(idle_expiry(sandbox)));
    });
  });
  changes_.publish_work(id);
  co_return from_json<std::optional<Time>>(parse_json(answer, "a stored answer"));
}

Task<Sandbox> Sandboxes::get(OrgId org, SandboxId id) {
  co_return co_await store_.look_up(
      [&](Records& records) { return transitions::visible_sandbox(records, org, id); });
}

Task<std::vector<Sandbox>> Sandboxes::list(OrgId org, SandboxFilter filter, store::Position after,
                                           size_t limit) {
  return select(std::move(org), query_for(std::move(filter)), std::move(after), limit);
}

Task<std::vector<Sandbox>> Sandboxes::select(OrgId org, Query query, store::Position after,
                                             size_t limit) {
  co_return co_await store_.read(
      [&](Records& records) { return records.sandboxes.list(org, query, after, limit); });
}

Task<std::optional<Sandbox>> Sandboxes::find(SandboxId id) {
  co_return co_await store_.look_up([&](Records& records) { return records.sandboxes.find(id); });
}

Task<> Sandboxes::renew(OrgId org, SandboxId id, Duration term, bool only_longer) {
  co_await store_.write([&](Records& records) {
    Sandbox sandbox = transitions::usable_sandbox(records, org, id, Use::inspection);
    sandbox.clocks.lease_end =
        std::max(core_.clock.now() + term, only_longer ? sandbox.clocks.lease_end : Time{});
    records.sandboxes.save(sandbox);
  });
  changes_.publish_work(id);
}

Task<> Sandboxes::set_suspended_retention(OrgId org, SandboxId id,
                                          std::optional<Duration> retention) {
  co_await store_.write([&](Records& records) {
    Sandbox sandbox = transitions::visible_sandbox(records, org, id);
    sandbox.spec.suspended_retention = retention;
    records.sandboxes.save(sandbox);
  });
  changes_.publish_work(id);
}

Task<Sandbox> Sandboxes::until_running(OrgId org, SandboxId id, Use use) {
  const auto usable = [&](Records& records) {
    return transitions::usable_sandbox(records, org, id, use);
  };
  for (const Time deadline = now() + kReadyTimeout;;) {
    const Sandbox sandbox = co_await read_until(
        changes_, id, deadline - now(), [&] { return store_.look_up(usable); },
        [](const Sandbox& seen) { return !is_becoming_running(seen.state); });
    if (sandbox.state == SandboxState::running) co_return sandbox;
    if (is_becoming_running(sandbox.state) || now() >= deadline) {
      throw Error(Code::not_ready, "sandbox ", id, " is still ", public_name(sandbox.state),
                  " after ", format_duration(kReadyTimeout));
    }
    if (sandbox.preemption && !core_.fleet.is_schedulable())
      throw Error(Code::not_ready, "sandbox ", id, " is suspended until a node is up to run it");
    Operation wake = co_await store_.write([&](Records& records) {
      return transitions::enqueue(records, core_.clock, usable(records),
                                  OperationKind::wake_sandbox);
    });
    changes_.publish_work(id);
    wake = co_await await(std::move(wake), deadline - now());
    if (!is_terminal(wake.state) || !wake.failure) continue;
    if (wake.failure->code == Code::quota_exceeded || wake.failure->code == Code::no_capacity)
      throw wake.failure->error();
    throw Error(Code::conflict, "sandbox ", id, " did not wake: ", wake.failure->message)
        .with("reason", "sandbox_not_running");
  }
}

Task<> Sandboxes::until_stable(OrgId org, SandboxId id) {
  const auto state = [&](Records& records) {
    return transitions::visible_sandbox(records, org, id).state;
  };
  co_await read_until(changes_, id, 10min, [&] { return store_.look_up(state); }, is_stable);
}

Task<bool> Sandboxes::until_awake(SandboxId id) {
  bool runs = false;
  co_await until_stored(store_, changes_, id, [&](Records& records) {
    const std::optional<Sandbox> sandbox = records.sandboxes.find(id);
    runs = sandbox && sandbox->seems_running();
    return !sandbox || runs || (is_stable(sandbox->state) && !is_asleep(sandbox->state));
  });
  co_return runs;
}

Task<Operation> Sandboxes::operation(OrgId org, OperationId id) {
  std::optional<Operation> found =
      co_await store_.look_up([&](Records& records) { return records.operations.find(id); });
  if (!found || found->org_id != org) throw Error(Code::not_found, "there is no operation ", id);
  co_return std::move(*found);
}

Task<std::optional<Receipt>> Sandboxes::receipt(OrgId org, OperationId id) {
  co_return co_await store_.look_up(
      [&](Records& records) { return records.idempotency.find_receipt(org, id); });
}

Task<Operation> Sandboxes::await(Operation operation, Duration limit) {
  if (is_terminal(operation.state) || limit <= 0s) co_return operation;
  const auto find = [&](Records& records) {
    return referenced(records.operations.find(operation.id));
  };
  co_return co_await read_until(
      changes_, operation.sandbox_id, limit, [&] { return store_.look_up(find); },
      [](const Operation& seen) { return is_terminal(seen.state); });
}

Task<Sandboxes::EventPage> Sandboxes::events(const Operation& operation, int64_t after,
                                             size_t limit, Duration timeout) {
  const auto read = [&](Records& records) {
    return EventPage{records.operations.events(operation.id, after, limit),
                     is_terminal(referenced(records.operations.find(operation.id)).state)};
  };
  co_return co_await read_until(
      changes_, operation.sandbox_id, timeout, [&] { return store_.look_up(read); },
      [](const EventPage& page) { return page.is_final || !page.events.empty(); },
      Scope::everything);
}

Task<std::vector<OperationEvent>> Sandboxes::history(SandboxId id, size_t known, Duration timeout) {
  const auto read = [&](Records& records) { return records.operations.events_for_sandbox(id); };
  co_return co_await read_until(
      changes_, id, timeout, [&] { return store_.read(read); },
      [known](const auto& events) { return events.size() > known; }, Scope::everything);
}

Task<std::string> Sandboxes::bind(OrgId org, RequestKey key, SandboxId id, json::value request) {
  co_return co_await store_.write([&](Records& records) {
    transitions::usable_sandbox(records, org, id, Use::access);
    return run_once(records, org, key, json::array{to_json(id), request}, new_uuid);
  });
}

}  // namespace space::control
