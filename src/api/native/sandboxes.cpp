#include "api/field.hpp"
#include "api/native/routes.hpp"
#include "api/paging.hpp"
#include "api/request.hpp"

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
  // Unknown fields are ignored, but ignoring one of these would break what it promises.
  for (const char* name :
       {"network_policy", "auto_lifecycle", "idle_timeout", "idle_action", "volume_mounts"}) {
    if (request[name] && !request[name].is_empty())
      throw invalid_field(name, "is not supported by this version of SPACE");
  }
  const Field resources = request["resources"];
  return {.template_ref = request["template"].as<std::string>(),
          .engine = parse_engine(request["runtime"]),
          .name = request["name"].optional<std::string>(),
          .env = request["env"].value_or(Environment{}),
          .metadata = request["metadata"].value_or(Metadata{}),
          .resources = {resources["vcpu"].optional<int64_t>(),
                        resources["memory_mib"].optional<int64_t>(),
                        resources["disk_mib"].optional<int64_t>()}};
}

json::value sandbox_view(const Call& call, const Sandbox& sandbox) {
  const bool running = sandbox.state == SandboxState::running;
  const bool silent = running && call.services.guests.is_unreachable(sandbox.id);
  const bool placed = sandbox.template_digest.has_value();
  const json::array conditions{
      json::object{{"condition_type", "ready"},
                   {"status", running && !silent ? "true" : "false"},
                   {"reason", silent ? "agent_unreachable" : name_of(sandbox.state)},
                   {"message", to_json(sandbox.failure)}},
      json::object{{"condition_type", "network_ready"},
                   {"status", placed ? "true" : "unknown"},
                   {"reason", placed ? "placed" : "not_placed"},
                   {"message", nullptr}}};
  const Resources& resources = sandbox.spec.resources;
  return json::object{
      {"id", sandbox.id.str()},
      {"name", to_json(sandbox.spec.name)},
      {"state", name_of(sandbox.state)},
      {"runtime", name_of(sandbox.engine)},
      {"metadata", to_json(sandbox.spec.metadata)},
      {"failure_code",
       sandbox.state == SandboxState::failed ? json::value("runtime_failure") : json::value()},
      {"failure_message", to_json(sandbox.failure)},
      {"conditions", conditions},
      {"template", sandbox.spec.template_ref},
      {"template_digest", to_json(sandbox.template_digest)},
      {"resources", json::object{{"vcpu", to_json(resources.vcpu)},
                                 {"memory_mib", to_json(resources.memory_mib)},
                                 {"disk_mib", to_json(resources.disk_mib)}}},
      {"expires_at", nullptr},
      {"idle_timeout", nullptr},
      {"idle_action", nullptr},
      {"created_at", time_view(sandbox.created_at)},
      {"updated_at", time_view(sandbox.updated_at)}};
}

Task<> create_sandbox(Call& call) {
  const Duration wait = preferred_wait(call.http);
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes");
  const json::value body = co_await read_json(call.http);
  Operation operation = co_await call.services.sandboxes.create(call.caller.org(), std::move(key),
                                                                parse_spec(Field{body}));
  co_await reply_accepted(call, std::move(operation), wait);
}

Task<> delete_sandbox(Call& call) {
  const Duration wait = preferred_wait(call.http);
  Operation operation = co_await call.services.sandboxes.remove(
      call.caller.org(), idempotency_key(call.http, "DELETE /sandboxes/{id}"),
      call.id<SandboxId>("sandbox"));
  co_await reply_accepted(call, std::move(operation), wait);
}

Task<> get_sandbox(Call& call) {
  const Sandbox sandbox =
      co_await call.services.sandboxes.get(call.caller.org(), call.id<SandboxId>("sandbox"));
  co_await call.reply(200, sandbox_view(call, sandbox));
}

Task<> list_sandboxes(Call& call) {
  const Pager pager = call.pager("sandboxes");
  const auto found = co_await call.services.sandboxes.list(
      call.caller.org(), newest_first_position(pager), pager.fetch_count());
  const auto view = [&call](const Sandbox& sandbox) { return sandbox_view(call, sandbox); };
  co_await call.http.respond(pager.respond(found, view, newest_first_mark<Sandbox>));
}

Task<> unknown_action(Call& call) {
  const std::string& target = call.http.parameter("sandbox");
  const size_t colon = target.find(':');
  if (colon == std::string::npos)
    throw Error(Code::invalid_argument, "name an action, as in POST /v1/sandboxes/ID:ACTION");
  throw Error(Code::invalid_argument, "this version of SPACE has no action ",
              quote(target.substr(colon)));
}

}  // namespace

void add_sandbox_routes(Routes& routes) {
  routes.add("GET", "/sandboxes", list_sandboxes);
  routes.add("POST", "/sandboxes", create_sandbox);
  routes.add("GET", "/sandboxes/{sandbox}", get_sandbox);
  routes.add("DELETE", "/sandboxes/{sandbox}", delete_sandbox);
  routes.add("POST", "/sandboxes/{sandbox}", unknown_action);
}

}  // namespace space::api::native
