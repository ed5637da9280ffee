#pragma once

#include "api/contract.hpp"
#include "base/json.hpp"

namespace space::api::web {

// Returns a curl command for one operation of an OpenAPI document. `path` is the operation's whole
// path, and `components` is what its references point into. Values come from the `examples` there.
// What only the reader can know, such as an id, is a shell variable that must be set.
std::string curl_sample(const CatalogueEntry& entry, std::string_view path,
                        const json::object& operation, const json::value& components);

}  // namespace space::api::web
