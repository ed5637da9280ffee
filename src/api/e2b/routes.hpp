#pragma once

#include "api/request.hpp"
#include "api/routes.hpp"

namespace space::api::e2b {

// The entry points of the E2B-compatible API. Each returns a router hook that recognises E2B's
// requests and serves them. `control_api` is the REST API on the management port. `sandbox_traffic`
// serves envd and the sandboxes' ports on the data-plane port.
http::Router::Claim control_api(const Services& services, Catalogue& catalogue);
http::Router::Claim sandbox_traffic(const Services& services);

// Returns the API key from X-API-Key, or else from the bearer token, without its E2B prefix.
std::string_view api_key(const http::Exchange& exchange);

}  // namespace space::api::e2b
