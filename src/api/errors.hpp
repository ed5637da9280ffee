// An Error on the wire. The contract has three shapes.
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

// {"code", "message", "request_id", "retryable", "details"}
http::Response management_error(const Error& error, std::string_view request_id);
// {"error": {"code", "message", "retryable", "details"?}}
http::Response data_plane_error(const Error& error);
// {"error": "<text>"}
http::Response plain_error(const Error& error);
// The contract gives that last shape to the routes of logins and of warm pools.
inline bool has_plain_errors(std::string_view path) {
  return path.starts_with("/auth/") || path.starts_with("/admin/api/v1/warm-pool");
}

// {"code", "message", "retryable"}, for an event of a management stream.
json::value stream_error(const Error& error);

// What a client may be told. An internal error may name the host's paths, so it goes to the log.
std::string public_message(const Error& error);

}  // namespace space::api
