#pragma once

#include "cli/framework/flags.hpp"

namespace space::cli {

// It takes effect as it is read, so that the first line is in that format too.
void add_log_format(CLI::App& command);
void add_telemetry_settings(CLI::App& command, TelemetryOptions& options);

// Runs a server, with a port for its metrics and an exporter for its traces if those are asked for.
Task<int> observed(TelemetryOptions options, std::string role, Task<int> server);

}  // namespace space::cli
