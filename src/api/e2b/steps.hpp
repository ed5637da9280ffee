#pragma once

#include "base/field.hpp"
#include "model/recipe.hpp"

namespace space::api::e2b {

// Adds what the body of "start this build" asks for to a request.
void parse_steps(const Field& body, BuildRequest& request);

// E2B's name for a context says nothing about its bytes, so it must never pass for a digest.
std::string upload_name(std::string_view files_hash);

}  // namespace space::api::e2b
