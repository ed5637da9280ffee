#pragma once

#include <set>

#include "api/services.hpp"
#include "http/server.hpp"

namespace space::api::native {

// What all WebSockets have to know of each other.
struct SocketRegistry {
  std::map<std::string, int> unauthenticated;  // Not yet authenticated, by address.
  std::set<SessionId> attached;
};

// Upgrades, and serves a session in both directions until either side ends it.
Task<> serve_socket(http::Exchange& exchange, const Services& services, SocketRegistry& registry);

}  // namespace space::api::native
