// Generates OpenAPI 3.1 documents from the route catalogue and the schemas in components.json.
#pragma once

#include "api/contract.hpp"
#include "base/json.hpp"

namespace space::api::web {

// Returns the native API's document, with the routes of `tier` and of every more stable tier.
json::value native_document(const Catalogue& catalogue, Tier tier,
                            const std::string& data_plane_url);
json::value admin_document(const Catalogue& catalogue);

}  // namespace space::api::web
