#pragma once

#include <map>

#include "model/recipe.hpp"

namespace space::cli {

// The registry logins that `docker login` has stored: in config.json, in $DOCKER_CONFIG or
// ~/.docker, or with a credential helper that this file names.
class DockerConfig {
 public:
  // Adds to the body of a build request the logins for the registries of `sources`, unless it has a
  // `login` already. A login that cannot be read costs only a warning, because the image may be
  // public.
  void add_logins(const std::vector<std::string>& sources, json::object& body);

 private:
  // A helper may ask for a passphrase, so each registry is looked up only once.
  std::map<std::string, std::optional<RegistryLogin>> known_;
};

}  // namespace space::cli
