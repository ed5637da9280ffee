#pragma once

#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"
#include "control/nodes/node_callbacks.hpp"
#include "rpc/server.hpp"

namespace space::cluster {

// Where nodes call in: to join, to renew their leases, and to ask their overseer. Every controller
// serves this, whether or not it leads.
class Registry {
 public:
  struct Settings {
    std::string cluster_id;
    Duration lease{};
  };

  Registry(control::Core& core, control::Vault& vault, const http::Certificate& authority,
           Settings settings);

  Task<> handle(const rpc::Incoming& incoming);

 private:
  Task<node::Credentials> serve(node::AskAuthority request);
  Task<node::Membership> serve(node::Join request);
  Task<node::Grant> serve(node::Heartbeat heartbeat, NodeId id);
  Task<json::value> answer_member(std::string name, json::value body, NodeId id);

  control::Core& core_;
  control::Vault& vault_;
  const http::Certificate& authority_;
  Settings settings_;
  control::Overseer overseer_{core_};
  rpc::Table for_strangers_;
  rpc::Table for_members_;
};

}  // namespace space::cluster
