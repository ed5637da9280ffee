// The places where a data plane request may carry its token, and may not.
#pragma once

#include "http/server.hpp"

namespace space::api::native {

// Sec-WebSocket-Protocol, the one header that a browser lets a WebSocket set.
struct Subprotocols {
  std::optional<std::string> token;
  std::vector<std::string> others;

  static Subprotocols of(const http::Headers& headers);
};

void refuse_token_in_query(const http::Exchange& exchange);
// As a bearer token or a subprotocol. Throws if there is none, or if it is of the wrong form.
std::string attachment_token(const http::Exchange& exchange);

}  // namespace space::api::native
