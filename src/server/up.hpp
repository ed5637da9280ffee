#pragma once

#include "server/options.hpp"

namespace space::server {

// `space up`: runs every role in this process, until a signal or `space down`. Returns the exit
// code.
Task<int> up(Executor executor, NodeOptions node, ServerOptions options);

}  // namespace space::server
