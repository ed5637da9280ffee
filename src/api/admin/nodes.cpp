#include <utility>

#include "api/admin/routes.hpp"
#include "api/request.hpp"

namespace space::api::admin {

namespace {

using control::Nodes;

json::value node_view(const Nodes::Listed& listed) {
  const Node& node = listed.node;
  const char* draining = listed.has_machines ? "draining" : "drained";
  return json::object{{"id", node.id.str()},
                      {"name", node.name},
                      {"address", node.address},
                      {"role", "worker"},
                      {"state", node.is_terminated ? "terminated" : name_of(node.state)},
                      {"cordoned", node.is_cordoned},
                      {"drain_phase", node.is_draining ? draining : "none"},
                      {"runtime", name_of(node.host.engine)},
                      {"memory_mib", node.report.memory_mib},
                      {"free_mib", node.report.free_mib},
                      {"disk_free_mib", node.report.disk_free_mib},
                      {"committed_mib", node.report.committed_mib},
                      {"sandboxes", node.report.machines},
                      {"last_heartbeat_at", time_view(node.heartbeat_at)}};
}

Task<> list_nodes(ApiCall& call) {
  json::array nodes;
  for (const Nodes::Listed& listed :
       co_await call.services.nodes.list(call.http.query("include_deleted") == "true"))
    nodes.push_back(node_view(listed));
  co_await call.reply(200, nodes);
}

Task<> get_node(ApiCall& call) {
  const auto listed = co_await call.services.nodes.get(call.http.parameter("node"));
  co_await call.reply(200, node_view(listed));
}

Task<> act_on_node(ApiCall& call, Nodes::Action action) {
  const json::value body = co_await read_optional_json(call.http);
  Field{body}.reject_unknown_keys({"forced"});
  if (Field{body}["forced"].value_or(false) && action == Nodes::Action::terminate)
    action = Nodes::Action::force_terminate;
  const auto listed = co_await call.services.nodes.act(call.http.parameter("node"), action);
  call.audit_detail["name"] = listed.node.name;
  co_await call.reply(200, node_view(listed));
}

Task<> reply_join_token(ApiCall& call, Task<std::string> token) {
  const std::string text = co_await std::move(token);
  const json::object view{{"token", text}};
  call.http.always.add("cache-control", "no-store");
  co_await call.reply(200, view);
}

}  // namespace

void add_node_routes(Routes& routes) {
  using enum Nodes::Action;
  routes.add("GET", "/nodes", list_nodes,
             {"listNodes", "List nodes", "include_deleted", 200, "Node[]"});
  routes.add("GET", "/nodes/{node}", get_node, {"getNode", "Get a node", "", 200, "Node"});
  for (const auto& [verb, action, summary] :
       {std::tuple{"cordon", cordon, "Place nothing new on a node"},
        {"uncordon", uncordon, "Place sandboxes on a node again"},
        {"drain", drain, "Move a node's sandboxes to other nodes"},
        {"undrain", undrain, "End a drain"},
        {"terminate", terminate, "Remove a node from the cluster"}})
    routes.add("POST", cat("/nodes/{node}:", verb),
               [action](ApiCall& call) { return act_on_node(call, action); },
               {cat(verb, "Node"), summary, "NodeAction?", 200, "Node"});
  routes.add("GET", "/join-token",
             [](ApiCall& call) {
               // GET requests are normally not audited, but this one reveals a secret.
               return audited(call, "getJoinToken", [](ApiCall& recorded) {
                 return reply_join_token(recorded,
                                         recorded.services.nodes.secret_store().join_token());
               });
             },
             {"getJoinToken", "Get the token with which a worker joins", "", 200, "JoinToken"});
  routes.add("POST", "/join-token:rotate",
             [](ApiCall& call) {
               return reply_join_token(call,
                                       call.services.nodes.secret_store().replace_join_token());
             },
             {"rotateJoinToken", "Replace that token", "", 200, "JoinToken"});
}

}  // namespace space::api::admin
