#pragma once

#include <vector>

#include "cli/client/api_client.hpp"

namespace space::cli {

// The template that holds an image of a registry, which is imported if there is none.
Task<std::string> template_for_image(ApiClient& api, std::string image);

// From flags of the form VOLUME:PATH[:ro].
Task<json::array> volume_mounts(ApiClient& api, std::vector<std::string> flags);

std::string template_path(std::string_view name);

// Shows a build's log on standard error, unless it is `quiet`, and returns the build once it has
// ended.
Task<json::value> follow_build(ApiClient& api, json::value build, bool quiet = false);

// Each sends an archive unless the server has it, and returns its name there.
Task<std::string> upload_file(ApiClient& api, fs::path file);
Task<std::string> upload_context(ApiClient& api, fs::path folder, fs::path dockerfile);

}  // namespace space::cli
