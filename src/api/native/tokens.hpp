// Finds the attachment token (a session's bearer token) in a data-plane request.
#pragma once

#include "http/server.hpp"

namespace space::api::native {

// The entries of Sec-WebSocket-Protocol, split into the attachment token and the rest. Browsers
// send the token this way, because it is the only header that they let a WebSocket set.
struct Subprotocols {
  std::optional<std::string> token;
  std::vector<std::string> others;

  static Subprotocols of(const http::Headers& headers);
};

void refuse_token_in_query(const http::Exchange& exchange);
// Returns the token from a WebSocket subprotocol, X-Space-Token or the Authorization header. Throws
// if there is none, or if it does not have the form of an attachment token.
std::string attachment_token(const http::Exchange& exchange);

}  // namespace space::api::native
