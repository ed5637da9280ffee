#pragma once

#include "base/async.hpp"
#include "base/json.hpp"

namespace space::guest::docker {

// Sends a request with no body to the Docker daemon, and returns the JSON of its answer, or null.
// Throws Code::unavailable if no daemon answers, and the daemon's own message if it refuses.
Task<json::value> ask(const char* method, std::string path);

}  // namespace space::guest::docker
