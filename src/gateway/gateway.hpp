// The egress gateway, through which all outbound traffic of sandboxes passes. It parses untrusted
// bytes, so it runs as separate, unprivileged processes, each of which serves some of the
// sandboxes. The server opens listening sockets in each sandbox's network namespace and passes them
// to the gateway, which connects out from the node's namespace. The listener therefore identifies
// the sandbox, and if the gateway is down, no traffic gets out.
#pragma once

#include "base/async.hpp"

namespace space::gateway {

// Handles requests from the server that started this process, until that server exits.
Task<int> run(Executor executor);

}  // namespace space::gateway
