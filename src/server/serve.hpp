// `space serve`: each function runs one role of a cluster until the process is told to stop, and
// returns the exit code.
#pragma once

#include "server/options.hpp"

namespace space::server {

// The two roles that answer requests from clients.
enum class Front : uint8_t { api, data_plane };

Task<int> serve_clients(Executor executor, Front front, fs::path data_dir, UpOptions options);
Task<int> serve_controller(Executor executor, fs::path data_dir, UpOptions options);
Task<int> serve_worker(Executor executor, NodeOptions node, UpOptions options);

}  // namespace space::server
