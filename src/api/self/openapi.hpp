// OpenAPI 3.1, from the catalogue of routes and the parts in components.json.
#pragma once

#include "api/contract.hpp"
#include "base/json.hpp"

namespace space::api::self {

// With the operations of that tier, and of those that are more settled.
json::value native_document(const Catalogue& catalogue, Tier tier,
                            const std::string& data_plane_url);
json::value admin_document(const Catalogue& catalogue);

}  // namespace space::api::self
