#pragma once

#include <string>

namespace space::guest {

// Returns a tiny executable that runs the agent's program as "sudo", with its own arguments and
// environment. The agent's file cannot be setuid, because it is shared and read-only. A setuid copy
// of it would cost each sandbox 2 MiB of memory, and each boot the time to make it.
std::string setuid_stub();

}  // namespace space::guest
