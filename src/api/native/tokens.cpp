#include "api/native/tokens.hpp"

#include "api/request.hpp"
#include "control/sandboxes/sessions.hpp"

namespace space::api::native {

using control::Sessions;

Subprotocols Subprotocols::of(const http::Headers& headers) {
  Subprotocols offered;
  for (const auto& [name, value] : headers) {
    if (name != "sec-websocket-protocol") continue;
    for (const std::string_view item : split(value, ',')) {
      const std::string entry{trim(item)};
      if (Sessions::looks_like_token(entry)) {
        offered.token = entry;
      } else {
        offered.others.push_back(entry);
      }
    }
  }
  return offered;
}

void refuse_token_in_query(const http::Exchange& exchange) {
  for (const char* name : {"token", "access_token", "data_plane_token"}) {
    if (exchange.query(name)) {
      throw Error(
          Code::invalid_argument,
          "a token in the URL would end up in logs: send it as Authorization: Bearer <token>");
    }
  }
}

std::string attachment_token(const http::Exchange& exchange) {
  if (auto offered = Subprotocols::of(exchange.request.headers).token) return *offered;
  // X-Space-Token is for clients that need the Authorization header for the service in the guest.
  const auto own_header = exchange.header("x-space-token");
  const std::string_view token = own_header ? trim(*own_header) : bearer_token(exchange);
  if (!Sessions::looks_like_token(token)) {
    throw Error(Code::invalid_argument,
                "this is not an attachment token: use the session's attach.token");
  }
  return std::string{token};
}

}  // namespace space::api::native
