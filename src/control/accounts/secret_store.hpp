#pragma once

#include <functional>

#include "control/accounts/secret_sealer.hpp"
#include "store/store.hpp"

namespace space::control {

// Keeps the installation's own keys encrypted in the database, so that the operator has to give its
// servers only one shared key.
class SecretStore {
 public:
  SecretStore(store::Store& store, const SecretSealer& sealer) : store_(store), sealer_(sealer) {}

  // Returns the secret called `name`. The first server to ask creates it with `make`. Throws an
  // error that names --credentials-key-file if the secret was sealed with another key.
  Task<std::string> get(std::string name, std::function<std::string()> make);
  Task<> put(std::string name, std::string value);

  Task<std::string> join_token();
  // Sets the join token, or generates one if `token` is empty. Nodes that have already joined stay.
  Task<std::string> replace_join_token(std::string token = {});

 private:
  store::Store& store_;
  const SecretSealer& sealer_;
};

}  // namespace space::control
