#pragma once

#include "cli/client/sandbox_request.hpp"

namespace space::cli {

// Returns the network policy that --allow and --credential describe, or null if neither was given.
Task<json::value> network_policy(ApiClient& api, const SandboxOptions& options);

}  // namespace space::cli
