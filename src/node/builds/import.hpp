#pragma once

#include <optional>

#include "node/builds/build_env.hpp"

namespace space::node {

// Downloads a container image with skopeo, unpacks it with umoci, and returns it as a release.
// `source` is in skopeo's syntax, such as docker://NAME. Neither program can write outside the
// build's scratch folder.
Task<Release> import_image(const BuildEnv& build_env, BuildSession& session, std::string source,
                           std::optional<RegistryLogin> login);

}  // namespace space::node
