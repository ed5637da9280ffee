#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// Returns the id of the sandbox's checkpoint with that name or id.
Task<std::string> find_checkpoint(ApiClient& api, std::string sandbox, std::string wanted);
// Returns the changes in `folder` since a checkpoint, as a patch. Only a running sandbox can say
// where a folder is whose path is not absolute, so such a path may wake it.
Task<std::string> fetch_patch(ApiClient& api, std::string sandbox, std::string checkpoint,
                              std::string folder);

}  // namespace space::cli
