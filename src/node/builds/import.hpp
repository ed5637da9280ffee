#pragma once

#include <optional>

#include "node/builds/build_env.hpp"

namespace space::node {

// Fetches an image with skopeo, and unpacks it with umoci. `source` is as skopeo spells it. Neither
// program can write outside the build's scratch folder.
Task<Release> import_image(const BuildEnv& build_env, BuildSession& session, std::string source,
                           std::optional<RegistryLogin> login);

}  // namespace space::node
