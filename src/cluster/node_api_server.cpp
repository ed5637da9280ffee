#include "cluster/node_api_server.hpp"

#include <optional>

#include "base/log.hpp"

namespace space::cluster {

using store::Records;

NodeApiServer::NodeApiServer(control::Core& core, control::SecretStore& secret_store,
                             const http::Certificate& authority, Settings settings)
    : core_(core),
      secret_store_(secret_store),
      authority_(authority),
      settings_(std::move(settings)) {
  unauthenticated_calls_.add_all<node::AskAuthority, node::Join>(
      [this](auto request) { return serve(std::move(request)); });
  authenticated_calls_.add<node::Heartbeat>(
      [this](node::Heartbeat heartbeat, const std::string& caller) {
        return serve(std::move(heartbeat), NodeId::parse(caller));
      });
  control_plane_.add_calls(authenticated_calls_);
}

Task<> NodeApiServer::handle(const rpc::Incoming& incoming) {
  const std::string& caller = incoming.caller;
  if (caller.ends_with(node::kNodeNameEnding))
    return incoming.reply(dispatch_authenticated(
        incoming.name, incoming.body, NodeId::parse(caller.substr(0, caller.find('.')))));
  if (incoming.name != node::AskAuthority::kName && incoming.name != node::Join::kName)
    throw Error(Code::unauthorized, "only a node that has joined may call this");
  return incoming.reply(unauthenticated_calls_.dispatch(incoming.name, incoming.body, {}));
}

Task<json::value> NodeApiServer::dispatch_authenticated(std::string name, json::value body,
                                                        NodeId id) {
  const std::optional<Node> node =
      co_await core_.store.read([&](Records& records) { return records.nodes.find(id); });
  if (node && node->is_terminated)
    throw Error(Code::forbidden,
                "this node has been terminated: run `space down --stop`, and join again with an "
                "empty --data-dir");
  if (name != node::Heartbeat::kName && (!node || node->state == NodeState::lost))
    throw rpc::unreachable("this node has no lease");
  co_return co_await authenticated_calls_.dispatch(name, body, id.str());
}

Task<node::AuthorityProof> NodeApiServer::serve(node::AskAuthority request) {
  const std::string token = co_await secret_store_.join_token();
  const std::string pem = authority_.public_pem();
  co_return node::AuthorityProof{pem, node::proof_of(token, request.nonce, pem)};
}

Task<node::Membership> NodeApiServer::serve(node::Join request) {
  if (!secrets_equal(request.token, co_await secret_store_.join_token()))
    throw Error(Code::unauthorized, "SPACE_JOIN_TOKEN is wrong");
  const NodeId id = NodeId::generate();
  co_return node::Membership{
      .id = id,
      .cluster_id = settings_.cluster_id,
      .authority_pem = authority_.public_pem(),
      .certificate_pem =
          authority_.issue_cluster_certificate(node::certificate_name(id)).private_pem()};
}

Task<node::HeartbeatReply> NodeApiServer::serve(node::Heartbeat heartbeat, NodeId id) {
  check_text("name", heartbeat.name, 253);
  check_text("address", heartbeat.address, 300);
  // Record the longer of the node's current lease and the new one. If the reply is lost, the node
  // keeps using its current lease, and must not be declared lost before that expires.
  heartbeat.report.lease = std::max(heartbeat.report.lease, settings_.lease);
  node::HeartbeatReply reply = co_await core_.store.write([&](Records& records) {
    Node node = records.nodes.find(id).value_or(
        Node{.id = id, .state = NodeState::lost, .created_at = now()});
    if (node.is_terminated || (node.state == NodeState::lost && !heartbeat.residents))
      return node::HeartbeatReply{.wants_residents = true};
    node.name = heartbeat.name;
    node.host = heartbeat.host;
    node.report = heartbeat.report;
    if (!heartbeat.address.empty()) node.address = heartbeat.address;
    node.state = NodeState::ready;
    node.heartbeat_at = now();
    ++node.heartbeats;
    records.nodes.save(node);
    return heartbeat.residents ? control::NodeCallbacks::reconcile_node(
                                     records, id, *heartbeat.residents, node.report)
                               : node::HeartbeatReply{};
  });
  if (heartbeat.residents) {
    log::info("node ", heartbeat.name, " is ready at ", heartbeat.address);
    core_.bus.send(control::Topic::node, id.str());
    // The node may have restarted with a new encryption key. Trigger garbage collection, which also
    // makes the node encrypt what it stored earlier.
    for (const control::Topic topic :
         {control::Topic::snapshots, control::Topic::images, control::Topic::volumes})
      core_.bus.send(topic);
  }
  for (const SandboxId& ended : heartbeat.report.ended) core_.changes.publish_work(ended);
  reply.lease = settings_.lease;
  reply.trust_anchor = core_.egress.trust_anchor();
  co_return reply;
}

}  // namespace space::cluster
