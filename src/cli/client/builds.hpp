// Starts, follows and cancels template builds. An import of an image counts as a build. A `build`
// argument is the JSON record that the server returned for the build.
#pragma once

#include <vector>

#include "cli/client/api_client.hpp"

namespace space::cli {

// Starts a build of the template `name` (NAME or NAME:TAG), and returns the build's record.
Task<json::value> submit_build(ApiClient& api, const std::string& name,
                               std::vector<std::string> tags, json::object body);
Task<> cancel_build(ApiClient& api, json::value build);

// Whether a build's log is copied to standard error.
enum class BuildLog : uint8_t { shown, hidden };

// Waits until the build has succeeded or failed, and returns its final record.
Task<json::value> follow_build(ApiClient& api, json::value build, BuildLog log = BuildLog::shown);
// Like `follow_build`, but cancels the build if the wait fails or the user presses Ctrl-C.
Task<json::value> follow_or_cancel_build(ApiClient& api, json::value build);
// Returns the error to throw for a build that has failed.
Error build_error(const json::value& build);

// Returns the value of a request's `import` field for an image that the user named. If the image is
// an archive on this machine, uploads it first.
Task<std::string> prepare_import_source(ApiClient& api, std::string source);
// Returns the name of the template that holds `image`, after importing the image if there is none.
Task<std::string> template_for_image(ApiClient& api, std::string image);

}  // namespace space::cli
