#pragma once

#include "guest/process_table.hpp"

namespace space::guest {

// Runs an app, and again whenever it exits, until it has failed too often.
Task<> supervise(ProcessTable& processes, protocol::App app);

}  // namespace space::guest
