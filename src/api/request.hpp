// The parts of a request that many routes read in the same way.
#pragma once

#include "control/idempotency.hpp"
#include "http/server.hpp"

namespace space::api {

constexpr size_t kMaxBodyBytes = 2 * kMiB;

Task<json::value> read_json(http::Exchange& exchange, size_t limit = kMaxBodyBytes);
// No body at all reads as {}.
Task<json::value> read_optional_json(http::Exchange& exchange);
// Throws Code::unauthorized if there is none.
std::string_view bearer_token(const http::Exchange& exchange);
// `scope` names the route, whatever prefix it was reached by. It is stored, so it never changes.
control::RequestKey idempotency_key(const http::Exchange& exchange, std::string scope);
// The header, or ?last_event_id for clients that cannot set one.
std::optional<int64_t> last_event_id(const http::Exchange& exchange);
// From `Prefer: wait=N`; zero without it.
Duration preferred_wait(http::Exchange& exchange);

}  // namespace space::api
