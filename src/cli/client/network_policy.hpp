#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// The policy that --allow and --credential describe, or null if there are none.
Task<json::value> network_policy(ApiClient& api, const SandboxOptions& options);
// The reference with that name or id.
Task<json::value> find_credential(ApiClient& api, std::string name);

}  // namespace space::cli
