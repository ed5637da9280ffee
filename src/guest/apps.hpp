#pragma once

#include "guest/process_table.hpp"

namespace space::guest {

// Runs an app, and restarts it whenever it exits. Gives up if it cannot be started, or needs too
// many restarts in a short time.
Task<> supervise(ProcessTable& processes, protocol::App app);

}  // namespace space::guest
