// Everything that leaves a sandbox. It parses hostile bytes, so it is a process of its own with no
// rights: it holds listeners that the server has opened inside each sandbox's network namespace,
// and dials out from the node's. So a listener identifies its sandbox, and with no gateway there is
// no way out.
#pragma once

#include "base/async.hpp"

namespace space::gateway {

// Serves the server that has started this process, until that goes.
Task<int> run(Executor executor);

}  // namespace space::gateway
