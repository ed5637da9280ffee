// `space mcp`: a Model Context Protocol server, which exchanges JSON-RPC messages, one on each
// line, over standard input and output.
#pragma once

#include "cli/client/sandbox_request.hpp"

namespace space::cli::mcp {

// Serves until standard input ends. The tools work in the sandbox that `existing` names, or if that
// is empty, in a new sandbox that `options` describes.
Task<int> serve(ClientOptions client, SandboxOptions options, std::string existing);

}  // namespace space::cli::mcp
