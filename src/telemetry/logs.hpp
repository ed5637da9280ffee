// The log as one JSON object to a line, for a machine to read.
#pragma once

#include "base/json.hpp"

namespace space::telemetry {

// Before any other thread starts.
void use_json_logs();
bool logs_are_json();

// An event that has fields of its own, and that a log for people leaves out.
void log_fields(std::string_view message, json::object fields);

// The first that `text` names.
std::optional<std::string> sandbox_named_in(std::string_view text);

}  // namespace space::telemetry
