#pragma once

#include <vector>

#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"

namespace space::control {

// Lists, cordons, drains and terminates nodes, for the admin API.
class Nodes {
 public:
  enum class Action : uint8_t { cordon, uncordon, drain, undrain, terminate, force_terminate };
  struct Listed {
    Node node;
    bool has_machines = false;
  };

  Nodes(Core& core, SecretStore& secret_store, std::string cluster_id)
      : core_(core), secret_store_(secret_store), cluster_id_(std::move(cluster_id)) {}

  // A single server lists itself as the only node, with the cluster's id as the node's id.
  Task<std::vector<Listed>> list(bool with_terminated);
  // Finds a node by its name, its id, or at least the first four characters of its id.
  Task<Listed> get(std::string which);
  Task<Listed> act(std::string which, Action action);
  SecretStore& secret_store() { return secret_store_; }

 private:
  Core& core_;
  SecretStore& secret_store_;
  std::string cluster_id_;
};

}  // namespace space::control
