// From what a person has typed to the thing that they mean.
#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// The one item that has `wanted` as its id or as one of the fields `names`, or else whose id starts
// or ends that way. `kind` is its group of commands, such as "sandbox".
json::value pick(const json::array& items, std::string_view wanted, std::string_view kind,
                 std::initializer_list<const char*> names, const char* id_field = "id");

// Each returns an id.
Task<std::string> find_sandbox(ApiClient& api, std::string wanted);
// The managing organisation, if `wanted` is empty.
Task<std::string> find_org(ApiClient& api, std::string wanted);

// "; did you mean …?", if one of `known` is a few slips away from `typed`.
std::string suggestion(std::string_view typed, const std::vector<std::string>& known);

}  // namespace space::cli
