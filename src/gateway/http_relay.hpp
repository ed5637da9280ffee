#pragma once

#include "gateway/proxy_connection.hpp"
#include "http/message.hpp"

namespace space::gateway {

// Empty if the Host is an address, and nothing if the request is not one that all would read alike.
std::optional<std::string> host_of(const http::Request& request, int64_t port, bool& port_matches);

// Passes on HTTP/1 requests until either side ends, checking the Host of each and adding
// credentials. Every message is parsed and written anew, so the site cannot read it otherwise than
// we have.
Task<> relay_http(ProxyConnection& connection);

}  // namespace space::gateway
