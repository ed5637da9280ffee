#pragma once

#include "gateway/proxy_connection.hpp"
#include "http/message.hpp"

namespace space::gateway {

// Returns the name in the Host header, "" if the Host is an IP address or missing, or nullopt for
// an invalid Host, a request that is meant for a proxy, or an ambiguous request that could be used
// for smuggling. Sets `port_matches` to whether the Host names `port` or no port.
std::optional<std::string> host_of(const http::Request& request, int64_t port, bool& port_matches);

// Relays HTTP/1 requests until either side closes, checking the Host of each and injecting
// credentials. Every message is parsed and serialized again, so the upstream server cannot
// interpret it differently from the gateway.
Task<> relay_http(ProxyConnection& connection);

}  // namespace space::gateway
