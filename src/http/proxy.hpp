// A reverse proxy, which forwards a client's request to a service inside a sandbox.
#pragma once

#include "http/server.hpp"

namespace space::http {

struct Forwarding {
  Request request;  // The head to send upstream. The body is read from the Exchange.
  std::function<void(Headers&)> edit_response;
  // If set, the body of a 200 response is read whole (at most 1 MiB) and passed through this.
  std::function<std::string(std::string)> rewrite_body;
};

// Forwards one request to `upstream` and relays the response, streaming both bodies and removing
// hop-by-hop headers. After a protocol upgrade, relays raw bytes in both directions. Throws
// Code::bad_upstream if no usable response arrives.
Task<> forward(Exchange& exchange, Stream& upstream, Forwarding forwarding);

}  // namespace space::http
