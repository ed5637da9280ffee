// Resolves the names and abbreviated ids that users type.
#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// Returns the item whose id, or one of whose fields in `names`, equals `wanted`. Failing that,
// returns the item whose id starts or ends with `wanted`. Throws if no item or several items match.
// `kind` is the command group to mention in the error, such as "sandbox".
json::value find_by_name_or_id(const json::array& items, std::string_view wanted,
                               std::string_view kind, std::initializer_list<const char*> names,
                               const char* id_field = "id");

// Returns a sandbox's full id.
Task<std::string> find_sandbox(ApiClient& api, std::string wanted);
// Returns the id of a sandbox's command or app, given its id, a part of that, or an app's name.
Task<std::string> find_process(ApiClient& api, std::string sandbox, std::string wanted);
// Returns an organisation's id. An empty `wanted` means the managing organisation.
Task<std::string> find_org(ApiClient& api, std::string wanted);

// Like `find_org`, but returns the organisation's path in the admin API: "/orgs/<id>".
Task<std::string> find_org_path(ApiClient& api, std::string wanted);
// Returns the id of the user with that email address or id, in the organisation `org`.
Task<std::string> find_user(ApiClient& api, std::string org, std::string wanted);
// Returns the whole record of the credential with that name or id.
Task<json::value> find_credential(ApiClient& api, std::string name);

}  // namespace space::cli
