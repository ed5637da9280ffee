// Converts an Error to an HTTP response. The API has three JSON formats for errors: one for the
// management port, one for the data plane, and a plain one.
#pragma once

#include "http/message.hpp"

namespace space::api {

struct WireCode {
  int status;
  const char* name;
  bool retryable;
};

WireCode management_code(Code code);
WireCode data_plane_code(Code code);

json::array details_of(const Error& error);

// Responds with {"code", "message", "request_id", "retryable", "details"}.
http::Response management_error(const Error& error, std::string_view request_id);
// Responds with {"error": {"code", "message", "retryable", "details"?}}.
http::Response data_plane_error(const Error& error);
// Responds with {"error": "<text>"}.
http::Response plain_error(const Error& error);
// Whether a path uses the format of `plain_error`. The API specifies it for logins and warm pools.
inline bool has_plain_errors(std::string_view path) {
  return path.starts_with("/auth/") || path.starts_with("/admin/api/v1/warm-pool");
}

// Returns {"code", "message", "retryable"}, for an error event in a management event stream.
json::value stream_error(const Error& error);

// Returns the message that is safe to show to a client. An internal error may contain paths on the
// host, so the client is only referred to the server's log.
std::string public_message(const Error& error);

}  // namespace space::api
