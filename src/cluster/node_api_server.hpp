#pragma once

#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"
#include "control/nodes/node_callbacks.hpp"
#include "rpc/server.hpp"

namespace space::cluster {

// Where nodes call in: to join, to renew their leases, and to ask their overseer. Every controller
// serves this, whether or not it leads.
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
