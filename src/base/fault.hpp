#pragma once

#include <string_view>

namespace space {

// Marks a place at which the crash tests can kill the server. If the environment variable
// SPACE_FAULT_POINT equals `name`, the process kills itself with SIGKILL. If it is "list", the name
// is logged. Otherwise nothing happens.
void fault_point(std::string_view name);

}  // namespace space
