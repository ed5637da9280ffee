#include <algorithm>
#include <vector>

#include "api/e2b/common.hpp"
#include "api/native/routes.hpp"
#include "model/lifecycle.hpp"

namespace space::api::e2b {

namespace {

using enum OperationKind;

// The time to live of a sandbox whose create names no timeout, in each version of E2B's API.
constexpr int64_t kV1TimeoutSeconds = 15;
constexpr int64_t kV2TimeoutSeconds = 300;

Duration parse_seconds(const Field& field, int64_t default_seconds) {
  constexpr int64_t kMax = int64_t{100} * 366 * 86400;
  const int64_t seconds = field.value_or(default_seconds);
  check_range(field.path(), seconds, 1, kMax);
  return seconds * 1s;
}

bool asked_for_public_traffic(const E2bProfile& profile) {
  return Field{profile.network}["allowPublicTraffic"].value_or(false);
}

// Returns the domain from which a client builds sandbox URLs. Old Python SDKs reach the code
// interpreter only at https://PORT-ID.DOMAIN, which needs wildcard DNS. If no domain is configured,
// they get "x@HOST". Their URL becomes https://PORT-ID.x@HOST, so they connect to HOST and send
// "PORT-ID.x" as a Basic auth user name, which traffic.cpp routes by.
//
// A client that asked for public traffic in so many words gets the real domain. It wants a host
// name to pass on, and may drop the user name, as OpenAI's Agents SDK does.
std::string domain_for(const ApiCall& call, const E2bProfile& profile) {
  constexpr std::string_view kPython = "e2b-python-sdk/2.";
  constexpr int kFirstWithoutHttpx = 35;
  const PublicEndpoints& plane = call.services.data_plane;
  const std::string_view agent = call.http.header("user-agent").value_or("");
  const std::string_view minor = agent.substr(std::min(kPython.size(), agent.size()));
  const bool is_old = agent.starts_with(kPython) &&
                      parse_number<int>(minor.substr(0, minor.find('.'))) < kFirstWithoutHttpx;
  if (!is_old || plane.domain != "localhost" || asked_for_public_traffic(profile))
    return plane.e2b_domain() + plane.public_port();
  const std::string_view host = call.http.header("host").value_or("127.0.0.1");
  return cat("x@", host.ends_with(']') ? host : host.substr(0, host.rfind(':')),
             plane.public_port());
}

Task<json::object> access_view(const ApiCall& call, const SandboxId& id,
                               const E2bProfile& profile) {
  const std::string access_token = co_await token_for(call, TokenPurpose::envd, id);
  json::object view{{"sandboxID", id_view(id)},           {"templateID", profile.template_id},
                    {"alias", profile.template_id},       {"clientID", "space"},
                    {"envdVersion", kEnvdVersion},        {"envdAccessToken", access_token},
                    {"domain", domain_for(call, profile)}};
  if (profile.is_private) {
    const std::string traffic_token = co_await token_for(call, TokenPurpose::traffic, id);
    view["trafficAccessToken"] = traffic_token;
  }
  co_return view;
}

void parse_lifecycle(const Field& request, int64_t default_timeout, SandboxSpec& spec) {
  const bool pauses = request["autoPause"].value_or(false);
  const bool keeps_memory = request["autoPauseMemory"].value_or(true);
  const bool resumes = request["autoResume"]["enabled"].value_or(false);
  if (!keeps_memory && (!pauses || resumes))
    throw invalid_field("autoPauseMemory",
                        "can be false only with autoPause, and without autoResume");
  spec.lease = {parse_seconds(request["timeout"], default_timeout), !pauses ? IdleAction::remove
                                                                    : keeps_memory
                                                                        ? IdleAction::suspend
                                                                        : IdleAction::stop};
  spec.idle_policy = {.wakes_on_access = resumes};
  const Field retention = request["pausedRetentionSeconds"];
  if (retention && !keeps_memory)
    throw invalid_field(retention.path(), "cannot go with autoPauseMemory false, on this server");
  if (retention) spec.suspended_retention = parse_seconds(retention, 0);
}

// E2B's SDKs cannot size a create, so a size travels as JSON text in the metadata.
Resources parse_size(const Field& entry) {
  if (!entry) return {};
  const json::value size = parse_json(entry.as<std::string>(), entry.path());
  const Field field{size, entry.path()};
  field.reject_unknown_keys({"vcpu", "memory_mib", "disk_mib"});
  return native::parse_resources(field);
}

Task<SandboxSpec> parse_create(const ApiCall& call, Field request, int64_t default_timeout) {
  for (const char* name : {"mcp", "iam"}) {
    if (request[name]) throw invalid_field(name, "is not supported by this server");
  }
  // Refuse unknown fields: one of them might be a security restriction, which must not be ignored.
  request.reject_unknown_keys({"templateID", "timeout", "metadata", "envVars", "secure",
                               "allow_internet_access", "autoPause", "autoPauseMemory",
                               "autoResume", "network", "volumeMounts", "mcp", "iam", "cpuCount",
                               "memoryMB", "pausedRetentionSeconds"});
  const auto reference = request["templateID"].as<std::string>();
  const TemplateRef ref = parse_reference(reference);
  const Field network = request["network"];
  SandboxSpec spec{.env = request["envVars"].value_or(Environment{}),
                   .resources = {request["cpuCount"].optional<int64_t>(),
                                 request["memoryMB"].optional<int64_t>()},
                   .e2b = E2bProfile{ref.name, !network["allowPublicTraffic"].value_or(true),
                                     network["maskRequestHost"].optional<std::string>()}};
  if (const auto& mask = spec.e2b->host_mask;
      mask && (mask->size() > 255 || !is_alphanumeric_or(*mask, ".-_:${}[]")))
    throw invalid_field("network.maskRequestHost", "must be a host, with or without a port");
  for (const auto& [key, value] : request["metadata"].value_or(Environment{}))
    spec.metadata[key] = value;
  spec.resources = spec.resources.or_else(parse_size(request["metadata"]["space.resources"]));
  parse_lifecycle(request, default_timeout, spec);
  const std::vector<Snapshot> snapshots = co_await snapshots_named(call, reference);
  const bool has_source = !snapshots.empty() && snapshots[0].spec;
  const std::string source =
      has_source ? TemplateRef::parse(snapshots[0].spec->template_ref).name : ref.name;
  const TemplateDefaults defaults =
      co_await call.services.templates.defaults_of(call.caller.org(), source);
  const auto allows_internet = request["allow_internet_access"].optional<bool>();
  if (const Field choice = request["metadata"]["space.tls_interception"]) {
    if (choice.as<std::string>() != "off") throw choice.wrong_shape(R"("off")");
    spec.e2b->may_intercept = false;
  }
  spec.network_policy = co_await translate_network(call, network, allows_internet, *spec.e2b);
  // A create may replace the template's network policy only with a deny-by-default policy. This
  // keeps E2B's default, the open internet, from overriding the template's restrictions.
  if (defaults.network_policy && NetworkPolicy::of(*spec.network_policy).allows_by_default) {
    if (!spec.e2b->network.as_object().empty())
      throw invalid_field("network",
                          "would replace the template's policy with the whole "
                          "internet: put 0.0.0.0/0 in denyOut, and list allowOut");
    spec.network_policy = defaults.network_policy;
  }
  if (network["allowPublicTraffic"].value_or(false))
    spec.e2b->network.as_object()["allowPublicTraffic"] = true;
  if (snapshots.empty()) spec.template_ref = ref.str();
  if (!snapshots.empty()) spec.snapshot_id = snapshots[0].id;
  co_await add_volume_mounts(call, request["volumeMounts"], spec);
  co_return spec;
}

Task<> discard(const ApiCall& call, SandboxId id) {
  co_await call.services.sandboxes.act(call.caller.org(), unique_request_key(), id, delete_sandbox);
}

Task<> until_created(const ApiCall& call, Operation operation) {
  co_await await_success(call.services, std::move(operation));
}

Task<> create_from(ApiCall& call, const SandboxSpec& spec) {
  control::RequestKey key = call.http.header("idempotency-key")
                                ? idempotency_key(call.http, "e2b POST /sandboxes")
                                : unique_request_key();
  key.traceparent = call.http.span;
  const Operation operation = co_await call.services.sandboxes.create(
      call.caller.org(), std::move(key), spec, call.caller.issuer);
  call.http.subject = operation.sandbox_id.str();
  co_await on_failure(until_created(call, operation), discard(call, operation.sandbox_id));
  call.services.usage_sampler.follow(operation.sandbox_id);
  const json::value view = co_await access_view(call, operation.sandbox_id, *spec.e2b);
  co_await call.reply(201, view);
}

Task<> create(ApiCall& call, int64_t default_timeout) {
  const json::value body = co_await read_json(call.http);
  const SandboxSpec spec = co_await parse_create(call, Field{body}, default_timeout);
  std::optional<Error> refusal;
  try {
    co_return co_await create_from(call, spec);
  } catch (const Error& error) {
    if (error.code() != Code::not_found || spec.snapshot_id) throw;
    refusal = error;
  }
  // If it is the template or the tag that is missing, this says so in the words that clients know.
  co_await release_named(call, TemplateRef::parse(spec.template_ref));
  throw Error{*refusal};
}

Task<> unpause(const Services& services, const Sandbox& sandbox, bool with_memory) {
  const bool is_stopped = sandbox.state == SandboxState::stopped;
  if (!with_memory && !is_stopped) co_await run_operation(services, sandbox, stop_sandbox);
  std::optional<Error> refusal;
  try {
    co_await run_operation(services, sandbox,
                           with_memory && !is_stopped ? wake_sandbox : start_sandbox);
    co_return;
  } catch (const Error& error) {
    if (error.code() != Code::conflict && error.code() != Code::failed_precondition) throw;
    refusal = error;
  }
  // The refusal is harmless if a concurrent connect has already woken the sandbox.
  const SandboxState state = (co_await services.sandboxes.get(sandbox.org_id, sandbox.id)).state;
  if (state != SandboxState::running && !is_becoming_running(state)) throw Error{*refusal};
  co_await services.sandboxes.until_running(sandbox.org_id, sandbox.id, Use::inspection);
}

enum class IfRunning : uint8_t { accept, refuse };

Task<> connect_to(ApiCall& call, IfRunning if_running) {
  const json::value body = co_await read_optional_json(call.http);
  const Duration term = parse_seconds(Field{body}["timeout"], 300);
  const Sandbox sandbox = co_await sandbox_of(call);
  for (const char* name : {"cpuCount", "memoryMB"}) {
    if (Field{body}[name])
      throw invalid_field(name, "cannot be changed by a connect, on this server");
  }
  const bool is_paused = state_view(sandbox) == "paused";
  if (if_running == IfRunning::refuse && !is_paused)
    throw Error(Code::conflict, "sandbox ", id_view(sandbox.id), " is running already");
  if (is_paused) co_await unpause(call.services, sandbox, Field{body}["memory"].value_or(true));
  co_await call.services.sandboxes.renew(sandbox.org_id, sandbox.id, term, !is_paused);
  call.services.usage_sampler.follow(sandbox.id);
  const json::value view = co_await access_view(call, sandbox.id, *sandbox.spec.e2b);
  co_await call.reply(is_paused ? 201 : 200, view);
}

Task<> kill(ApiCall& call) {
  const Sandbox sandbox = co_await sandbox_of(call);
  co_await run_operation(call.services, sandbox, delete_sandbox);
  co_await call.http.respond({204});
}

Task<> pause(ApiCall& call) {
  const json::value body = co_await read_optional_json(call.http);
  const Sandbox sandbox = co_await sandbox_of(call);
  if (state_view(sandbox) == "paused")
    throw Error(Code::conflict, "sandbox ", id_view(sandbox.id), " is paused already");
  if (!Field{body}["memory"].value_or(true) && sandbox.spec.suspended_retention)
    throw invalid_field("memory", "cannot be false with pausedRetentionSeconds, on this server");
  if (Field{body}["requireHealthyGuest"].value_or(false))
    co_await call.services.processes.list({sandbox.org_id, sandbox.id});
  co_await run_operation(call.services, sandbox,
                         Field{body}["memory"].value_or(true) ? suspend_sandbox : stop_sandbox);
  co_await call.http.respond({204});
}

// A refresh can only extend the time to live. Setting the timeout can also shorten it.
enum class Renewal : uint8_t { set_timeout, refresh };

Task<> renew(ApiCall& call, Renewal renewal) {
  const bool is_refresh = renewal == Renewal::refresh;
  const json::value body = co_await read_optional_json(call.http);
  const Field given = Field{body}[is_refresh ? "duration" : "timeout"];
  const Duration term =
      given.value_or<int64_t>(-1) == 0 ? 0s : parse_seconds(given, is_refresh ? 15 : 0);
  const Sandbox sandbox = co_await running_sandbox_of(call);
  co_await call.services.sandboxes.renew(sandbox.org_id, sandbox.id, term, is_refresh);
  co_await call.http.respond({204});
}

Task<> set_paused_retention(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field given = Field{body}["pausedRetentionSeconds"];
  if (!given && !(body.is_object() && body.as_object().contains("pausedRetentionSeconds")))
    throw invalid_field(given.path(), "is required: a number, or null for no limit");
  const auto retention = given ? std::optional{parse_seconds(given, 0)} : std::nullopt;
  const Sandbox sandbox = co_await sandbox_of(call);
  if (retention && (sandbox.state == SandboxState::stopped ||
                    sandbox.spec.lease.value().action == IdleAction::stop))
    throw invalid_field(given.path(), "cannot go with a pause without memory, on this server");
  co_await call.services.sandboxes.set_suspended_retention(sandbox.org_id, sandbox.id, retention);
  co_await call.http.respond({204});
}

Task<> update_network(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field network{body};
  const Sandbox sandbox = co_await sandbox_of(call);
  for (const char* name : {"allowPublicTraffic", "maskRequestHost"}) {
    if (network[name]) throw invalid_field(name, "can be set only at the create");
  }
  Arguments change{.e2b = sandbox.spec.e2b};
  change.network_policy = co_await translate_network(
      call, network, network["allow_internet_access"].optional<bool>(), *change.e2b);
  if (asked_for_public_traffic(*sandbox.spec.e2b))
    change.e2b->network.as_object()["allowPublicTraffic"] = true;
  change.network_policy = NetworkPolicy::of(*change.network_policy).document();
  co_await run_operation(call.services, sandbox, update_sandbox, std::move(change));
  co_await call.http.respond({204});
}

Task<> fork(ApiCall& call) {
  const json::value body = co_await read_optional_json(call.http);
  const Sandbox parent = co_await sandbox_of(call);
  if (state_view(parent) == "paused")
    throw Error(Code::conflict, "sandbox ", id_view(parent.id), " is paused: connect to it first");
  const Duration term = parse_seconds(Field{body}["timeout"], 300);
  Arguments wanted{.count = Field{body}["count"].value_or<int64_t>(1), .lease_term = term};
  const Operation operation =
      co_await run_operation(call.services, parent, fork_sandbox, std::move(wanted));
  json::array results;
  for (const Child& child : operation.outcome.value().children) {
    json::object& result = results.emplace_back(json::object{}).as_object();
    if (child.error) result["error"] = {{"code", 500}, {"message", *child.error}};
    if (!child.error)
      result["sandbox"] = co_await access_view(call, child.sandbox_id, *parent.spec.e2b);
  }
  co_await call.reply(201, results);
}

Task<> inspect(ApiCall& call) {
  const Sandbox sandbox = co_await sandbox_of(call);
  const E2bProfile& profile = *sandbox.spec.e2b;
  json::object view = summary_view(sandbox);
  const json::object access = co_await access_view(call, sandbox.id, profile);
  for (const auto& field : access) view[field.key()] = field.value();
  json::object network = profile.network.as_object();
  network["allowPublicTraffic"] = !profile.is_private;
  if (profile.host_mask) network["maskRequestHost"] = *profile.host_mask;
  view["network"] = std::move(network);
  view["allowInternetAccess"] = to_json(profile.allows_internet);
  view["lifecycle"] = {
      {"onTimeout", sandbox.spec.lease.value().action == IdleAction::remove ? "kill" : "pause"},
      {"autoResume", sandbox.idle_policy().wakes_on_access}};
  co_await call.reply(200, view);
}

}  // namespace

void add_sandbox_routes(Routes& routes) {
  const std::string one = "/sandboxes/{sandbox}";
  routes.add("POST", "/sandboxes", [](ApiCall& call) { return create(call, kV1TimeoutSeconds); });
  routes.add("POST", "/v2/sandboxes",
             [](ApiCall& call) { return create(call, kV2TimeoutSeconds); });
  routes.add("GET", one, inspect);
  routes.add("DELETE", one, kill);
  for (const char* version : {"", "/v2"})
    routes.add("POST", cat(version, one, "/connect"),
               [](ApiCall& call) { return connect_to(call, IfRunning::accept); });
  routes.add("POST", one + "/resume",
             [](ApiCall& call) { return connect_to(call, IfRunning::refuse); });
  routes.add("POST", one + "/pause", pause);
  routes.add("POST", one + "/timeout",
             [](ApiCall& call) { return renew(call, Renewal::set_timeout); });
  routes.add("POST", one + "/refreshes",
             [](ApiCall& call) { return renew(call, Renewal::refresh); });
  routes.add("PUT", one + "/paused-retention", set_paused_retention);
  routes.add("PUT", one + "/network", update_network);
  routes.add("POST", one + "/fork", fork);
}

}  // namespace space::api::e2b
