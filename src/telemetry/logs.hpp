// Structured logging, with one JSON object per line.
#pragma once

#include "base/json.hpp"

namespace space::telemetry {

// Switches the log to JSON. Call this before any other thread starts.
void use_json_logs();
bool logs_are_json();

// Logs an event with extra fields. Does nothing unless the log is in JSON.
void log_fields(std::string_view message, json::object fields);

// Returns the sandbox id that starts where the prefix of sandbox ids first occurs in `text`, if
// that is a valid id.
std::optional<std::string> sandbox_named_in(std::string_view text);

}  // namespace space::telemetry
