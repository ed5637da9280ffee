#pragma once

#include <set>

#include "api/services.hpp"
#include "http/server.hpp"

namespace space::api::native {

// State that is shared by all the session WebSockets of this process.
struct SocketRegistry {
  // The number of sockets that have not authenticated yet, by client IP address.
  std::map<std::string, int> unauthenticated;
  // The sessions that have a WebSocket. A session may have only one at a time.
  std::set<SessionId> attached;
};

// Upgrades the request to a WebSocket, and serves the session until either side ends it.
Task<> serve_socket(http::Exchange& exchange, const Services& services, SocketRegistry& registry);

}  // namespace space::api::native
