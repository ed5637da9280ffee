// The routes that act on an existing sandbox, such as pause, fork, update and delete.
#include "api/native/idle_policy.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::native {
namespace {

using enum OperationKind;

// Returns true for {"mode": "set", "policy": …}, and false if the request reverts to the template's
// default policy.
bool sets_policy(const Field& change) {
  const auto mode = change["mode"].as<std::string>();
  if (mode != "set" && mode != "inherit_template_default")
    throw change["mode"].wrong_shape("set or inherit_template_default");
  if (mode == "set" && !change["policy"]) throw change["policy"].wrong_shape("an object");
  return mode == "set";
}

Arguments parse_update(const Field& request) {
  Arguments arguments{.metadata = request["metadata"].optional<Metadata>(),
                      .resources = parse_resources(request["resources"])};
  if (const Field change = request["auto_lifecycle"]) {
    if (!sets_policy(change)) arguments.drops_idle_policy = true;
    if (!arguments.drops_idle_policy)
      arguments.idle_policy = parse_auto_lifecycle(change["policy"]);
  }
  if (const Field change = request["network_policy"]) {
    arguments.drops_network_policy = !sets_policy(change);
    if (!arguments.drops_network_policy)
      arguments.network_policy = NetworkPolicy::parse(change["policy"]).document();
  }
  return arguments;
}

Arguments parse_checkpoint(const Field& request) {
  return {.checkpoint = request["name"].optional<std::string>(),
          .retention = request["retention"].optional<Duration>()};
}

Arguments parse_rollback(const Field& request) {
  if (!request["snapshot_name"])
    throw invalid_field("snapshot_name", "is required: give a checkpoint's name or id");
  return {.checkpoint = request["snapshot_name"].as<std::string>(),
          .auto_restart = request["auto_restart"].value_or(false)};
}

Arguments parse_fork(const Field& request) {
  return {.count = request["count"].value_or(int64_t{1})};
}

Arguments parse_schedule(const Field& request) {
  const PeriodicCheckpoints defaults;
  return {.periodic = PeriodicCheckpoints{request["interval"].value_or(defaults.interval),
                                          request["keep"].value_or(defaults.keep)}};
}

struct ActionSpec {
  OperationKind kind;
  // Parses the request body. If null, the body is ignored.
  Arguments (*parse)(const Field&) = nullptr;
};

Task<> act(ApiCall& call, ActionSpec action, std::string scope) {
  const Duration wait = preferred_wait(call.http);
  control::RequestKey key = idempotency_key(call.http, std::move(scope));
  const auto [org, sandbox] = sandbox_ref_of(call);
  Arguments arguments;
  if (action.parse != nullptr) {
    const json::value body = co_await read_optional_json(call.http);
    arguments = action.parse(Field{body});
  }
  Operation operation = co_await call.services.sandboxes.act(org, std::move(key), sandbox,
                                                             action.kind, std::move(arguments));
  co_await reply_accepted(call, std::move(operation), wait);
}

Task<> set_timeout(ApiCall& call) {
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes/{id}:set_timeout");
  const auto [org, sandbox] = sandbox_ref_of(call);
  const json::value body = co_await read_json(call.http);
  const Duration timeout = parse_timeout(Field{body}["timeout"]);
  const std::optional<Time> expiry =
      co_await call.services.sandboxes.set_timeout(org, std::move(key), sandbox, timeout);
  const json::object view{{"sandbox_id", sandbox.str()},
                          {"idle_timeout", seconds_view(timeout)},
                          {"expires_at", time_view(expiry)}};
  co_await call.reply(200, view);
}

Task<> renew_time_to_live(ApiCall& call) {
  const auto [org, id] = sandbox_ref_of(call);
  const json::value body = co_await read_json(call.http);
  const Duration term = parse_timeout(Field{body}["time_to_live"]);
  if (const Sandbox sandbox = co_await call.services.sandboxes.get(org, id); !sandbox.spec.lease)
    throw Error(Code::failed_precondition, "the sandbox was created without a time_to_live");
  co_await call.services.sandboxes.renew(org, id, term, /*only_longer=*/false);
  co_await reply_ok(call);
}

}  // namespace

Duration parse_timeout(const Field& field) {
  constexpr int64_t kMaxSeconds = UINT32_MAX;
  const Duration timeout = field && field.as<json::value>().is_number()
                               ? std::clamp<int64_t>(field.as<int64_t>(), 0, kMaxSeconds + 1) * 1s
                               : field.as<Duration>();
  if (timeout % 1s != 0s || timeout < 1s || timeout > kMaxSeconds * 1s)
    throw invalid_field(field.path(), "must be from 1 to ", kMaxSeconds, " whole seconds");
  return timeout;
}

void add_action_routes(Routes& routes) {
  using enum Tier;
  const auto add = [&](const std::string& method, const std::string& suffix, ActionSpec action,
                       const char* id, const char* summary, Tier tier, const char* body = "") {
    routes.add(method, "/sandboxes/{sandbox}" + suffix,
               [action, scope = cat(method, " /sandboxes/{id}", suffix)](ApiCall& call) {
                 return act(call, action, scope);
               },
               {id, summary, cat("Idempotency-Key Prefer ", body), 202, "Accepted", tier});
  };
  const auto verb = [&](ActionSpec action, auto... described) {
    add("POST", ':' + verb_of(action.kind), action, described...);
  };
  add("DELETE", "", {delete_sandbox}, "deleteSandbox", "Delete a sandbox, in any state", supported);
  add("PATCH", "", {update_sandbox, parse_update}, "updateSandbox",
      "Change a sandbox's metadata, size or policies", incubating, "UpdateSandbox?");
  verb({start_sandbox}, "startSandbox", "Boot a stopped sandbox from its disk", incubating);
  verb({stop_sandbox}, "stopSandbox", "End its processes, and keep its disk", incubating);
  verb({kill_sandbox}, "killSandbox", "Stop it without flushing its disk", incubating);
  verb({pause_sandbox}, "pauseSandbox", "Freeze it, in memory", supported);
  verb({resume_sandbox}, "resumeSandbox", "Thaw a paused sandbox", incubating);
  verb({suspend_sandbox}, "suspendSandbox", "Save it whole, and free its memory", supported);
  verb({restore_sandbox}, "restoreSandbox", "Bring a suspended sandbox back", incubating);
  verb({wake_sandbox}, "wakeSandbox", "Resume or restore it, whichever it needs", supported);
  verb({checkpoint_sandbox, parse_checkpoint}, "checkpointSandbox", "Save it, and let it run on",
       hidden, "Checkpoint?");
  verb({rollback_sandbox, parse_rollback}, "rollbackSandbox", "Take it back to a checkpoint",
       hidden, "Rollback");
  verb({fork_sandbox, parse_fork}, "forkSandbox", "Copy it, with its processes", incubating,
       "Fork?");
  verb({enable_sandbox_snapshots, parse_schedule}, "enableSandboxSnapshots",
       "Take checkpoints periodically", hidden, "Schedule?");
  verb({disable_sandbox_snapshots}, "disableSandboxSnapshots", "End periodic checkpoints",
       incubating);
  routes.add("POST", "/sandboxes/{sandbox}:set_timeout", set_timeout,
             {"setSandboxTimeout", "Restart its idle clock, with a new limit",
              "Idempotency-Key SetTimeout", 200, "Timeout"});
  routes.add("POST", "/sandboxes/{sandbox}:renew", renew_time_to_live,
             {"renewSandbox", "Make its time to live end that long from now", "Renew", 200, "Ok"});
}

}  // namespace space::api::native
