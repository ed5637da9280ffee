#pragma once

#include "cli/client/api_client.hpp"

namespace space::cli {

// Uploads an archive unless the server already has it. Returns its SHA-256 digest, which is its
// name on the server.
Task<std::string> upload_file(ApiClient& api, fs::path file);
// Packs a build context into a tar archive, leaving out what .dockerignore lists, and uploads it
// like `upload_file`. If the file `dockerfile`.dockerignore exists, it is used instead of
// .dockerignore.
Task<std::string> upload_context(ApiClient& api, fs::path folder, fs::path dockerfile);

}  // namespace space::cli
