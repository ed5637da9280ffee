#pragma once

#include <optional>

#include "node/builds/build_env.hpp"

namespace space::node {

// Returns a container image as a release. Only the layers that the node lacks are read. `source` is
// docker://NAME, oci-archive:PATH or docker-archive:PATH.
Task<Release> import_image(const BuildEnv& build_env, BuildSession& session, std::string source,
                           std::optional<RegistryLogin> login, ImageStore::Cache cache);

}  // namespace space::node
