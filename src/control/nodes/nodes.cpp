#include "control/nodes/nodes.hpp"

namespace space::control {

using store::Records;

namespace {

void require_empty(Records& records, const Node& node) {
  for (const Volume& volume : records.volumes.list_all()) {
    if (volume.node_id == node.id && (volume.stored_generation != volume.generation ||
                                      !records.volumes.active_users(volume).empty()))
      throw Error(Code::conflict, "node ", node.name, " still has volume ", volume.id,
                  ": stop the sandboxes that have it, so that it goes to the blob store, or force "
                  "this and lose what only it has");
  }
  const std::vector<SandboxId> held = records.sandboxes.ids_on_node(node.id);
  if (!held.empty())
    throw Error(Code::conflict, "node ", node.name, " still has ", held.size(),
                " sandboxes, such as ", held[0],
                ": drain it and delete those that are stopped or failed, or force this and lose "
                "what only it has");
}

}  // namespace

Task<std::vector<Nodes::Listed>> Nodes::list(bool with_terminated) {
  std::vector<Listed> listed;
  if (core_.fleet.is_node({})) {
    Node own = (co_await core_.fleet.nodes()).at(0);
    own.id = NodeId::parse(cluster_id_);
    listed.push_back({own, own.report.machines > 0});
    co_return listed;
  }
  co_await core_.store.read([&](Records& records) {
    for (const Node& node : records.nodes.list()) {
      if (with_terminated || !node.is_terminated)
        listed.push_back({node, node.is_draining && records.nodes.has_machines(node.id)});
    }
  });
  co_return listed;
}

Task<Nodes::Listed> Nodes::get(std::string which) {
  constexpr size_t kMinPrefix = 4;
  std::vector<Listed> found = co_await list(/*with_terminated=*/true);
  std::erase_if(found, [&](const Listed& each) {
    const Node& node = each.node;
    return !(node.name == which && !node.is_terminated) &&
           !(which.size() >= kMinPrefix && node.id.str().starts_with(to_lower(which)));
  });
  if (found.empty()) throw Error(Code::not_found, "there is no node ", quote(which));
  if (found.size() > 1)
    throw Error(Code::conflict, quote(which), " fits ", found.size(),
                " nodes: give enough of an id to tell them apart");
  co_return found[0];
}

Task<Nodes::Listed> Nodes::act(std::string which, Action action) {
  const NodeId id = (co_await get(std::move(which))).node.id;
  if (core_.fleet.is_node({}))
    throw Error(Code::failed_precondition,
                "this server is its own only node, so its work has nowhere else to go");
  co_await core_.store.write([&](Records& records) {
    Node node = store::referenced(records.nodes.find(id));
    using enum Action;
    if (action == terminate) require_empty(records, node);
    if (action == uncordon && node.is_draining)
      throw Error(Code::conflict, "node ", node.name, " is being drained: undrain it");
    if (action == drain || action == undrain) node.is_draining = action == drain;
    node.is_terminated |= action == terminate || action == force_terminate;
    node.is_cordoned = node.is_terminated || (action != uncordon && action != undrain);
    records.nodes.save(node);
  });
  core_.bus.send(Topic::node, id.str());
  co_await core_.fleet.refresh();
  co_return co_await get(id.str());
}

}  // namespace space::control
