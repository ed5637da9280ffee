#pragma once

#include "gateway/proxy_connection.hpp"

namespace space::gateway {

// Serves a guest's HTTP/1 requests, one after another, until either side closes.
Task<> serve_http1(ProxyConnection& connection);

}  // namespace space::gateway
