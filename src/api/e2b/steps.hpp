#pragma once

#include "base/field.hpp"
#include "control/build_job.hpp"

namespace space::api::e2b {

// Adds what the body of "start this build" asks for to a request.
void parse_steps(const Field& body, control::BuildRequest& request);

// E2B's name for a context says nothing about its bytes, so it must never pass for a digest.
std::string upload_name(std::string_view files_hash);

}  // namespace space::api::e2b
