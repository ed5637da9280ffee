#pragma once

#include <string>
#include <vector>

namespace space::guest {

// keeper PID_FILE COMMAND…: runs a command that leaves a process behind, and ends as that process
// does. It holds an engine's namespaces in a hundredth of the memory that a waiting runsc would
// take. Its descriptor 3 is closed once the command has succeeded.
int keeper_main(const std::vector<std::string>& arguments);

}  // namespace space::guest
