// The admin routes that list and act on the sandboxes and operations of all organisations.
#include "api/admin/routes.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::admin {
namespace {

json::value with_org(json::value view, const OrgId& org) {
  view.as_object()["org_id"] = org.str();
  return view;
}

json::value any_operation_view(const Operation& operation) {
  return with_org(native::operation_view(operation), operation.org_id);
}

constexpr auto kIdAsPosition = [](const auto& record) { return record.id.str(); };

Task<> list_any_sandboxes(ApiCall& call) {
  const Pager pager = call.pager("all sandboxes");
  const auto found =
      co_await call.services.overview.sandboxes(pager.position(), pager.fetch_count());
  const auto view = [&](const Sandbox& sandbox) {
    return with_org(native::sandbox_view(call, sandbox), sandbox.org_id);
  };
  co_await call.http.respond(pager.respond(found, view, kIdAsPosition));
}

Task<> get_any_sandbox(ApiCall& call) {
  const Sandbox sandbox = co_await call.services.overview.sandbox(call.id<SandboxId>("sandbox"));
  co_await call.reply(200, with_org(native::sandbox_view(call, sandbox), sandbox.org_id));
}

Task<> force(ApiCall& call, OperationKind kind) {
  const Duration wait = preferred_wait(call.http);
  const Sandbox sandbox = co_await call.services.overview.sandbox(call.id<SandboxId>("sandbox"));
  call.audit_detail = {{"org_id", sandbox.org_id.str()},
                       {"name", sandbox.spec.name.value_or(sandbox.id.str())}};
  control::RequestKey unique_key{"force", new_uuid(), 0s, call.http.span};
  Operation operation =
      co_await call.services.sandboxes.act(sandbox.org_id, std::move(unique_key), sandbox.id, kind);
  co_await native::reply_accepted(call, std::move(operation), wait);
}

Task<> list_any_operations(ApiCall& call) {
  const Pager pager = call.pager("all operations");
  const auto found =
      co_await call.services.overview.operations(pager.position(), pager.fetch_count());
  co_await call.http.respond(pager.respond(found, any_operation_view, kIdAsPosition));
}

Task<> get_any_operation(ApiCall& call) {
  const Duration wait = preferred_wait(call.http);
  Operation operation =
      co_await call.services.overview.operation(call.id<OperationId>("operation"));
  operation = co_await call.services.sandboxes.await(std::move(operation), wait);
  co_await call.reply(200, any_operation_view(operation));
}

Task<> list_runtime_environments(ApiCall& call) {
  std::map<std::string, json::array> nodes_by_engine;
  for (const auto& listed : co_await call.services.nodes.list(false))
    nodes_by_engine[name_of(listed.node.host.engine)].emplace_back(listed.node.id.str());
  json::array environments;
  for (const auto& [engine, nodes] : nodes_by_engine)
    environments.push_back(json::object{{"runtime", engine}, {"node_ids", nodes}});
  co_await call.reply(200, environments);
}

}  // namespace

void add_overview_routes(Routes& routes) {
  using enum OperationKind;
  routes.add("GET", "/cluster", get_cluster,
             {"getCluster", "Describe this installation", "", 200, "Cluster"});
  routes.add("GET", "/runtime-environments", list_runtime_environments,
             {"listRuntimeEnvironments", "List the engines, and the nodes that run each", "", 200,
              "RuntimeEnvironment[]"});
  routes.add(
      "GET", "/sandboxes", list_any_sandboxes,
      {"listAllSandboxes", "List the sandboxes of all organisations", "", 200, "Page<Sandbox>"});
  routes.add("GET", "/sandboxes/{sandbox}", get_any_sandbox,
             {"getAnySandbox", "Get any organisation's sandbox", "", 200, "Sandbox"});
  for (const auto& [name, kind] : {std::pair{"Pause", pause_sandbox},
                                   {"Resume", resume_sandbox},
                                   {"Suspend", suspend_sandbox},
                                   {"Wake", wake_sandbox},
                                   {"Stop", stop_sandbox},
                                   {"Kill", kill_sandbox},
                                   {"Delete", delete_sandbox}})
    routes.add("POST", "/sandboxes/{sandbox}:force-" + verb_of(kind),
               [kind](ApiCall& call) { return force(call, kind); },
               {cat("force", name, "Sandbox"), cat(name, " any organisation's sandbox"), "Prefer",
                202, "Accepted"});
  routes.add("GET", "/operations", list_any_operations,
             {"listAllOperations", "List the operations of all organisations", "", 200,
              "Page<Operation>"});
  routes.add("GET", "/operations/{operation}", get_any_operation,
             {"getAnyOperation", "Get any organisation's operation", "Prefer", 200, "Operation"});
}

}  // namespace space::api::admin
