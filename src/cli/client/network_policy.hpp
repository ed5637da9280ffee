#pragma once

#include "cli/client/sandbox_request.hpp"

namespace space::cli {

// The policy that --allow and --credential describe, or null if there are none.
Task<json::value> network_policy(ApiClient& api, const SandboxOptions& options);

}  // namespace space::cli
