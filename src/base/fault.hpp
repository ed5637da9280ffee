#pragma once

#include <string_view>

namespace space {

// A place at which the crash test kills the server. Does nothing unless SPACE_FAULT_POINT is set:
// to this name, it kills the process, and to "list", it logs the name.
void fault_point(std::string_view name);

}  // namespace space
