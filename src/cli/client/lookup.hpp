// From what a person has typed to the thing that they mean.
#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// The one item that has `wanted` as its id or as one of the fields `names`, or else whose id starts
// or ends that way. `kind` is its group of commands, such as "sandbox".
json::value find_by_name_or_id(const json::array& items, std::string_view wanted,
                               std::string_view kind, std::initializer_list<const char*> names,
                               const char* id_field = "id");

// Each returns an id.
Task<std::string> find_sandbox(ApiClient& api, std::string wanted);
// The managing organisation, if `wanted` is empty.
Task<std::string> find_org(ApiClient& api, std::string wanted);

// Like `find_org`, but returns the organisation's path in the admin API: "/orgs/<id>".
Task<std::string> find_org_path(ApiClient& api, std::string wanted);
// Returns the id of the user with that email address or id, in the organisation `org`.
Task<std::string> find_user(ApiClient& api, std::string org, std::string wanted);
// Returns the whole record of the credential with that name or id.
Task<json::value> find_credential(ApiClient& api, std::string name);

}  // namespace space::cli
