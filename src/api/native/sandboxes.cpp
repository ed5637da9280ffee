#include "api/native/idle_policy.hpp"
#include "api/native/routes.hpp"
#include "api/paging.hpp"
#include "api/request.hpp"
#include "base/field.hpp"
#include "model/deadlines.hpp"

namespace space::api::native {
namespace {

std::optional<Engine> parse_engine(const Field& field) {
  if (!field) return std::nullopt;
  const auto name = field.as<std::string>();
  if (name == "fc") return Engine::firecracker;
  if (name == "gv") return Engine::gvisor;
  if (name == "ch" || name == "cloud-hypervisor") {
    throw invalid_field("runtime",
                        "cloud-hypervisor is not offered: use firecracker, qemu or gvisor");
  }
  if (const auto engine = parse_enum<Engine>(name)) return engine;
  throw field.wrong_shape("firecracker, qemu or gvisor");
}

SandboxSpec parse_spec(const Field& request) {
  std::optional<json::value> network_policy;
  if (const Field policy = request["network_policy"]; policy && !policy.is_empty())
    network_policy = NetworkPolicy::parse(policy).document();
  std::optional<TimeToLive> lease;
  if (const Field term = request["time_to_live"]) lease = {parse_timeout(term)};
  const auto snapshot = request["snapshot_id"].optional<std::string>();
  return {
      .template_ref = snapshot && !request["template"] ? "" : request["template"].as<std::string>(),
      .engine = parse_engine(request["runtime"]),
      .name = request["name"].optional<std::string>(),
      .env = request["env"].value_or(Environment{}),
      .metadata = request["metadata"].value_or(Metadata{}),
      .resources = parse_resources(request["resources"]),
      .snapshot_id = snapshot ? std::optional{SnapshotId::parse(*snapshot)} : std::nullopt,
      .idle_policy = parse_idle_policy(request),
      .max_lifetime = request["max_lifetime"].optional<Duration>(),
      .suspended_retention = request["suspended_retention"].optional<Duration>(),
      .network_policy = network_policy,
      .volume_mounts = parse_volume_mounts(request["volume_mounts"]),
      .lease = lease,
      .containers = request["containers"].optional<bool>()};
}

SandboxFilter parse_filter(const http::Exchange& exchange) {
  constexpr std::string_view kPrefix = "metadata.";
  SandboxFilter filter;
  for (const auto& [key, value] : exchange.target.query) {
    if (key.starts_with(kPrefix)) filter.metadata[key.substr(kPrefix.size())] = value;
  }
  if (const auto name = exchange.query("name")) filter.name = *name;
  if (const auto state = exchange.query("state")) {
    if (!parse_enum<SandboxState>(*state))
      throw invalid_field("state", quote(*state), " is no state of a sandbox");
    filter.state = *state;
  }
  return filter;
}

json::value recovery_view(const std::optional<Recovery>& recovery) {
  if (!recovery) return nullptr;
  return json::object{{"snapshot_id", recovery->snapshot_id.str()},
                      {"snapshot_created_at", time_view(recovery->snapshot_created_at)},
                      {"lost_node_id", recovery->lost_node_id.str()},
                      {"at", time_view(recovery->at)}};
}

json::value condition_view(const char* type, const char* status, std::string_view reason,
                           json::value message = {}) {
  return json::object{{"condition_type", type},
                      {"status", status},
                      {"reason", reason},
                      {"message", std::move(message)}};
}

json::value ready_view(const Sandbox& sandbox, const MachineHealth& health) {
  if (const auto shortage = health.held_for)
    return condition_view("ready", "false",
                          *shortage == Shortage::disk ? "node_disk_full" : "node_memory_full",
                          to_json(explain_hold(*shortage)));
  if (health.is_unreachable) return condition_view("ready", "false", "agent_unreachable");
  if (const auto& preemption = sandbox.preemption;
      preemption && sandbox.state == SandboxState::suspended) {
    const bool for_memory = preemption->reason == PreemptionReason::memory;
    return condition_view(
        "ready", "false", "preempted",
        to_json(cat("the sandbox was suspended because its node ",
                    for_memory ? "was short of memory" : "went down", ". ",
                    preemption->was_running ? "Its next use" : "A resume", " wakes it")));
  }
  return condition_view("ready", sandbox.state == SandboxState::running ? "true" : "false",
                        public_name(sandbox.state), to_json(sandbox.failure));
}

json::array conditions_view(const Sandbox& sandbox, const MachineHealth& health) {
  json::array conditions{ready_view(sandbox, health),
                         sandbox.template_digest
                             ? condition_view("network_ready", "true", "placed")
                             : condition_view("network_ready", "unknown", "not_placed")};
  if (health.has_disk_errors)
    conditions.push_back(condition_view(
        "disk", "false", "disk_errors",
        "the sandbox's disk has had errors, so recent writes may be lost, and it may be "
        "read-only. Stop and start the sandbox to repair it, or roll it back"));
  if (const auto& failure = sandbox.automatic_failure)
    conditions.push_back(condition_view(
        "automatic_action", "false", failure->action + "_failed",
        to_json(cat("the automatic ", failure->action, " has failed ",
                    failure->count == 1 ? "once" : cat(failure->count, " times"), " since ",
                    format_time(failure->since), ": ", failure->message))));
  return conditions;
}

// Checks that a create for a federated subject (a user of an outside system) carries a grant that
// has not expired. The grant's content is opaque to SPACE, which trusts the federating service to
// have verified it.
void require_grant(const http::Exchange& exchange) {
  const std::string header = "x-space-federated-service-grant";
  const std::string_view grant = exchange.header(header).value_or("");
  if (grant.empty()) throw invalid_field(header, "is required for a federated create");
  check_text(header, grant, 65536);
  if (parse_number<int64_t>(exchange.header(header + "-expires-at").value_or("")) <=
      now().time_since_epoch() / 1s)
    throw invalid_field(header + "-expires-at", "must be a time to come, in Unix seconds");
}

Task<> post_sandbox(ApiCall& call) {
  const Duration wait = preferred_wait(call.http);
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes");
  const json::value body = co_await read_json(call.http);
  SandboxSpec spec = parse_spec(Field{body});
  if (call.caller.subject) require_grant(call.http);
  spec.egress_profiles = call.services.egress.select_profiles(
      call.caller.subject.has_value(), call.http.header("x-space-egress-profiles"));
  Operation operation =
      co_await call.services.sandboxes.create(call.caller.org(), std::move(key), std::move(spec));
  co_await reply_accepted(call, std::move(operation), wait);
}

Task<> delete_sandboxes(ApiCall& call) {
  // Ignoring it would delete more than the same query lists.
  if (call.http.query("search")) throw invalid_field("search", "cannot narrow a delete");
  const Time deadline = now() + preferred_wait(call.http);
  const std::vector<Operation> operations = co_await call.services.sandboxes.remove_all(
      call.caller.org(), idempotency_key(call.http, "DELETE /sandboxes"), parse_filter(call.http));
  json::array accepted;
  for (const Operation& operation : operations) {
    const Operation latest = co_await call.services.sandboxes.await(operation, deadline - now());
    accepted.push_back(accepted_view(latest));
  }
  const json::object view{{"data", std::move(accepted)}};
  co_await call.reply(202, view);
}

Task<> get_sandbox(ApiCall& call) {
  const Sandbox sandbox =
      co_await call.services.sandboxes.get(call.caller.org(), call.id<SandboxId>("sandbox"));
  co_await call.reply(200, sandbox_view(call, sandbox));
}

Task<> list_sandboxes(ApiCall& call) {
  const Pager pager = call.pager("sandboxes");
  SandboxFilter filter = parse_filter(call.http);
  filter.search = trim(call.http.query("search").value_or(""));
  const auto found = co_await call.services.sandboxes.list(
      call.caller.org(), std::move(filter), newest_first_position(pager), pager.fetch_count());
  const auto view = [&call](const Sandbox& sandbox) { return sandbox_view(call, sandbox); };
  co_await call.http.respond(pager.respond(found, view, newest_first_key<Sandbox>));
}

Task<> unknown_action(ApiCall& call) {
  const std::string& target = call.http.parameter("sandbox");
  const size_t colon = target.find(':');
  if (colon == std::string::npos)
    throw Error(Code::invalid_argument, "name an action, as in POST /v1/sandboxes/ID:ACTION");
  throw Error(Code::invalid_argument, "there is no action ", quote(target.substr(colon)));
}

}  // namespace

json::value sandbox_view(const ApiCall& call, const Sandbox& sandbox) {
  const MachineHealth health = sandbox.state == SandboxState::running
                                   ? call.services.guests.health(sandbox)
                                   : MachineHealth{};
  Resources resources = sandbox.spec.resources;
  if (sandbox.cpu_quota) resources.vcpu = sandbox.cpu_quota;
  const std::optional<IdleStage> timeout = sandbox.idle_policy().as_timeout();
  json::value idle_action;
  if (timeout) idle_action = timeout->action == IdleAction::remove ? "delete" : "suspend";
  json::value periodic;
  if (sandbox.periodic)
    periodic = {{"interval", seconds_view(sandbox.periodic->interval)},
                {"keep", sandbox.periodic->keep}};
  json::object view{
      {"id", sandbox.id.str()},
      {"name", to_json(sandbox.spec.name)},
      {"forked_from", to_json(sandbox.forked_from)},
      {"state", public_name(sandbox.state)},
      {"runtime", name_of(sandbox.engine)},
      {"metadata", to_json(sandbox.spec.metadata)},
      {"failure_code",
       sandbox.state == SandboxState::failed ? json::value("runtime_failure") : json::value()},
      {"failure_message", to_json(sandbox.failure)},
      {"conditions", conditions_view(sandbox, health)},
      {"template", sandbox.spec.template_ref},
      {"template_digest", to_json(sandbox.template_digest)},
      {"resources", resources_view(resources)},
      {"expires_at", time_view(idle_expiry(sandbox))},
      {"idle_timeout", timeout ? seconds_view(timeout->at) : json::value()},
      {"idle_action", idle_action},
      {"max_lifetime", seconds_view(sandbox.spec.max_lifetime)},
      {"suspended_retention", seconds_view(sandbox.spec.suspended_retention)},
      {"periodic_snapshots", periodic},
      {"node_id", to_json(sandbox.node_id)},
      {"rolled_back_at",
       sandbox.last_rollback ? time_view(sandbox.last_rollback->at) : json::value()},
      {"recovery", recovery_view(sandbox.recovery)},
      {"created_at", time_view(sandbox.created_at)},
      {"updated_at", time_view(sandbox.updated_at)}};
  if (sandbox.spec.volume_mounts) view["volume_mounts"] = mounts_view(*sandbox.spec.volume_mounts);
  return view;
}

Resources parse_resources(const Field& field) {
  return {field["vcpu"].optional<int64_t>(), field["memory_mib"].optional<int64_t>(),
          field["disk_mib"].optional<int64_t>()};
}

json::value resources_view(const Resources& resources) {
  return json::object{{"vcpu", to_json(resources.vcpu)},
                      {"memory_mib", to_json(resources.memory_mib)},
                      {"disk_mib", to_json(resources.disk_mib)}};
}

void add_sandbox_routes(Routes& routes) {
  routes.add("GET", "/sandboxes", list_sandboxes,
             {"listSandboxes", "List sandboxes, newest first", "state name search metadata", 200,
              "Page<Sandbox>", Tier::supported});
  routes.add("POST", "/sandboxes", post_sandbox,
             {"createSandbox", "Create a sandbox", "Idempotency-Key Prefer CreateSandbox", 202,
              "Accepted", Tier::supported});
  routes.add("GET", "/sandboxes/{sandbox}", get_sandbox,
             {"getSandbox", "Get a sandbox", "", 200, "Sandbox", Tier::supported});
  routes.add("DELETE", "/sandboxes", delete_sandboxes,
             {"deleteSandboxes", "Delete up to 1,000 sandboxes that match some metadata",
              "Idempotency-Key Prefer state doomed", 202, "AcceptedList"});
  routes.add("POST", "/sandboxes/{sandbox}", unknown_action);
}

}  // namespace space::api::native
