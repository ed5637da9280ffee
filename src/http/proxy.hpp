#pragma once

#include "http/server.hpp"

namespace space::http {

struct Forwarding {
  Request request;  // The head to send on. Its body is the exchange's.
  std::function<void(Headers&)> edit_response;
  // If set, a response body of up to 1 MiB is read whole and passed through this.
  std::function<std::string(std::string)> rewrite_body;
};

// Passes one request to `upstream` and its answer back, streaming both, and carries the connection
// on if they agree to upgrade it. Headers that concern one connection only are not passed on. What
// goes wrong upstream before its answer has begun is Code::bad_upstream.
Task<> forward(Exchange& exchange, Stream& upstream, Forwarding forwarding);

}  // namespace space::http
