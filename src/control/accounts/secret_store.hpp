#pragma once

#include <functional>

#include "control/accounts/secret_sealer.hpp"
#include "store/store.hpp"

namespace space::control {

// The installation's own keys, sealed in the database, so that its servers need share only one.
class SecretStore {
 public:
  SecretStore(store::Store& store, const SecretSealer& sealer) : store_(store), sealer_(sealer) {}

  // The first to ask has it made. Throws, naming the flag, if another key has sealed it.
  Task<std::string> get(std::string name, std::function<std::string()> make);
  Task<> put(std::string name, std::string value);

  Task<std::string> join_token();
  // With nothing, a new one. Nodes that have joined stay.
  Task<std::string> replace_join_token(std::string token = {});

 private:
  store::Store& store_;
  const SecretSealer& sealer_;
};

}  // namespace space::control
