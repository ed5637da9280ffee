#pragma once

#include "api/request.hpp"
#include "api/routes.hpp"

namespace space::api::e2b {

// E2B's control API, on the management port, and all that goes to its sandboxes, on the data
// plane's.
http::Router::Claim control_api(const Services& services, Catalogue& catalogue);
http::Router::Claim sandbox_traffic(const Services& services);

// From X-API-Key, or else a bearer token.
std::string_view api_key(const http::Exchange& exchange);

}  // namespace space::api::e2b
