// Parsers for the request bodies and headers that many routes share.
#pragma once

#include "control/idempotency.hpp"
#include "http/server.hpp"

namespace space::api {

constexpr size_t kMaxBodyBytes = 2 * kMiB;

Task<json::value> read_json(http::Exchange& exchange, size_t limit = kMaxBodyBytes);
// As `read_json`, but returns {} for a request without a body.
Task<json::value> read_optional_json(http::Exchange& exchange);
// Returns the token of the Authorization header. Throws Code::unauthorized if there is none.
std::string_view bearer_token(const http::Exchange& exchange);
// Reads the required Idempotency-Key header. `scope` identifies the route, independently of its URL
// prefix. Scopes are stored with the keys, so a route's scope must never change.
control::RequestKey idempotency_key(const http::Exchange& exchange, std::string scope);
// Reads a query parameter that is `true` or `false`.
bool query_flag(const http::Exchange& exchange, const std::string& name, bool by_default);
// Reads the Last-Event-ID header, or ?last_event_id for clients that cannot set headers.
std::optional<int64_t> last_event_id(const http::Exchange& exchange);
// Returns how long the client asks to wait with `Prefer: wait=N`, or zero without that header. The
// wait is capped at 300 seconds.
Duration preferred_wait(http::Exchange& exchange);

}  // namespace space::api
