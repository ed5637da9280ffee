// The steps of passing an HTTP/1 message from one connection to another. They are shared by the
// reverse proxy into sandboxes (http/proxy.hpp) and the egress gateway (gateway/http_relay.hpp).
#pragma once

#include <functional>
#include <optional>

#include "http/reader.hpp"

namespace space::http {

// How a body is written: as plain bytes, or with `Transfer-Encoding: chunked`.
enum class Framing : uint8_t { plain, chunked };

// Returns `headers` without the hop-by-hop headers, which apply to a single connection and which a
// proxy must not forward (RFC 9110, section 7.6.1).
Headers without_hop_by_hop(const Headers& headers);

// Adds the two headers that request, or confirm, a switch to `protocol`.
void add_upgrade_headers(Headers& headers, std::string_view protocol);

// Turns the headers of a client's request into those for the upstream server. Removes the
// hop-by-hop headers, declares a body of unknown length as chunked, and asks for `upgrade` if that
// is given. Returns the framing that the body must be sent with.
Framing prepare_upstream_headers(Headers& headers, bool has_body,
                                 std::optional<std::string_view> upgrade);

// Appends one piece of a body to `out`. An empty piece adds nothing, because an empty chunk would
// end the body.
void append_body_piece(std::string& out, std::string_view piece, Framing framing);
// Appends the last chunk, if the body is chunked.
void append_body_end(std::string& out, Framing framing);

// Where a request body comes from and where it goes.
struct BodyPipe {
  std::function<bool()> has_more;
  std::function<Task<std::string_view>()> read;  // Returns the next piece, without its framing.
  std::function<Task<>(std::string_view)> write;
};

// Streams a request body to the upstream server. A server may respond and close without reading the
// whole body, so run this in a race with reading the response. For the same reason, a failed write
// only ends the copy. A failed read throws.
Task<> stream_request_body(BodyPipe pipe, Framing framing);

// Reads the head of the response to `request`, skipping interim (1xx) responses. The status is 200
// or above, or 101 if the request asked for an upgrade. Throws `unexpected_status()` for any other
// status, or after too many interim responses. `timeout` applies to each head separately.
Task<Response> read_final_response(Reader& upstream, const Request& request,
                                   std::optional<Duration> timeout = std::nullopt);

// The error for an upstream response whose status code does not fit the request.
Error unexpected_status();

}  // namespace space::http
