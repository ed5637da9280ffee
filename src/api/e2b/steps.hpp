#pragma once

#include "base/field.hpp"
#include "model/recipe.hpp"

namespace space::api::e2b {

// Parses the body of E2B's request to start a build, and adds its base image and steps to
// `request`.
void parse_steps(const Field& body, BuildRequest& request);

// Returns the name under which a build context is stored. The client chooses `files_hash`, which
// cannot be verified against the bytes, so it is hashed again with a fixed key. Otherwise it could
// pose as the verified SHA-256 of another upload.
std::string upload_name(std::string_view files_hash);

}  // namespace space::api::e2b
