// `space mcp`: the Model Context Protocol, as lines of JSON-RPC on the standard streams.
#pragma once

#include "cli/client/sandbox_request.hpp"

namespace space::cli::mcp {

// Serves until standard input ends. With `existing`, the tools work in that sandbox.
Task<int> serve(ClientOptions client, SandboxOptions options, std::string existing);

}  // namespace space::cli::mcp
