#pragma once

#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"
#include "control/nodes/node_callbacks.hpp"
#include "rpc/server.hpp"

namespace space::cluster {

// Serves the calls from nodes to the control plane: joining the cluster, heartbeats that renew a
// lease, and the NodeCallbacks. Every controller serves these, whether or not it is the leader.
class NodeApiServer {
 public:
  struct Settings {
    std::string cluster_id;
    Duration lease{};
  };

  NodeApiServer(control::Core& core, control::SecretStore& secret_store,
                const http::Certificate& authority, Settings settings);

  Task<> handle(const rpc::Incoming& incoming);

 private:
  Task<node::AuthorityProof> serve(node::AskAuthority request);
  Task<node::Membership> serve(node::Join request);
  Task<node::HeartbeatReply> serve(node::Heartbeat heartbeat, NodeId id);
  Task<json::value> dispatch_authenticated(std::string name, json::value body, NodeId id);

  control::Core& core_;
  control::SecretStore& secret_store_;
  const http::Certificate& authority_;
  Settings settings_;
  control::NodeCallbacks control_plane_{core_};
  rpc::Table unauthenticated_calls_;
  rpc::Table authenticated_calls_;
};

}  // namespace space::cluster
