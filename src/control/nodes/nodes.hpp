#pragma once

#include <vector>

#include "control/accounts/secret_store.hpp"
#include "control/core.hpp"

namespace space::control {

// The nodes of a cluster, as an operator sees them.
class Nodes {
 public:
  enum class Action : uint8_t { cordon, uncordon, drain, undrain, terminate, force_terminate };
  struct Listed {
    Node node;
    bool has_machines = false;
  };

  Nodes(Core& core, SecretStore& secret_store, std::string cluster_id)
      : core_(core), secret_store_(secret_store), cluster_id_(std::move(cluster_id)) {}

  // A server that is its own only node lists that, under the cluster's id.
  Task<std::vector<Listed>> list(bool with_terminated);
  // By its id, four or more characters of that, or its name.
  Task<Listed> get(std::string which);
  Task<Listed> act(std::string which, Action action);
  SecretStore& secret_store() { return secret_store_; }

 private:
  Core& core_;
  SecretStore& secret_store_;
  std::string cluster_id_;
};

}  // namespace space::control
