#pragma once

#include "server/options.hpp"

namespace space::server {

// Runs `server` and returns its exit code. Meanwhile it serves /metrics on a separate port and
// exports traces, if the options ask for them. `role` names this process in the traces.
Task<int> run_with_telemetry(TelemetryOptions options, std::string role, Task<int> server);

}  // namespace space::server
