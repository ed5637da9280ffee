#pragma once

#include "gateway/proxy_connection.hpp"

namespace space::gateway {

// Serves a guest's HTTP/2 connection. Each stream is a request of its own, and is checked as one.
Task<> serve_http2(ProxyConnection& connection);

}  // namespace space::gateway
