// `space down`, and the messages that it exchanges with a running server.
#pragma once

#include "server/options.hpp"

namespace space::server {

// What `space down` does with running sandboxes.
enum class DownMode : uint8_t { suspend, stop };

// The requests on the control socket. They have the same length, so the server reads a fixed number
// of bytes. The reply is text for the user, and starts with kFailurePrefix if the request failed.
constexpr std::string_view kSuspendRequest = "save\n";
constexpr std::string_view kStopRequest = "down\n";
constexpr std::string_view kFailurePrefix = "error: ";

// Suspends or stops the sandboxes of a data folder, and returns a summary for the user. A running
// server does the work and then exits. If none is running, this process does the work itself.
Task<std::string> down(Executor executor, NodeOptions node, std::string database_url,
                       DownMode mode);

}  // namespace space::server
