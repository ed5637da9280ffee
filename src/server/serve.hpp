// `space serve`: each function runs one role of a cluster until the process is told to stop, and
// returns the exit code.
#pragma once

#include "server/options.hpp"

namespace space::server {

// The two roles that answer requests from clients.
enum class ClientRole : uint8_t { api, data_plane };

Task<int> serve_clients(Executor executor, ClientRole role, fs::path data_dir,
                        ServerOptions options);
Task<int> serve_controller(Executor executor, fs::path data_dir, ServerOptions options);
Task<int> serve_worker(Executor executor, NodeOptions node, ServerOptions options);

}  // namespace space::server
