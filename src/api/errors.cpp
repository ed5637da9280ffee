#include "api/errors.hpp"

namespace space::api {
json::array details_of(const Error& error) {
  json::array details;
  for (const auto& [key, value] : error.details())
    details.push_back(json::object{{"key", key}, {"value", value}});
  return details;
}

namespace {

http::Response respond_with(const Error& error, const WireCode& code, const json::value& body) {
  http::Response response = http::json_response(code.status, body);
  if (code.status == 401) response.headers.add("www-authenticate", "Bearer");
  if (code.retryable && (code.status == 429 || code.status == 503)) {
    response.headers.add("retry-after", error.code() == Code::not_ready ? "2" : "1");
  }
  return response;
}

}  // namespace

WireCode management_code(Code code) {
  switch (code) {
      // clang-format off
    case Code::invalid_argument:     return {400, "invalid_request", false};
    case Code::wrong_method:         return {405, "invalid_request", false};
    case Code::too_large:            return {413, "invalid_request", false};
    case Code::wrong_media_type:     return {415, "invalid_request", false};
    case Code::wrong_shape:          return {422, "invalid_request", false};
    case Code::unauthorized:         return {401, "unauthorized", false};
    case Code::forbidden:            return {403, "forbidden", false};
    case Code::not_found:            return {404, "not_found", false};
    case Code::conflict:             return {409, "conflict", false};
    case Code::idempotency_conflict: return {409, "idempotency_conflict", false};
    case Code::failed_precondition:  return {412, "failed_precondition", false};
    case Code::rate_limited:         return {429, "rate_limited", true};
    case Code::quota_exceeded:       return {429, "quota_exceeded", false};
    case Code::no_capacity:          return {503, "capacity_unavailable", true};
    case Code::bad_upstream:         return {502, "upstream_error", true};
    case Code::not_ready:
    case Code::unavailable:
    case Code::deadline:
    case Code::cancelled:            return {503, "service_unavailable", true};
    case Code::internal:             break;
      // clang-format on
  }
  return {500, "internal", true};
}

WireCode data_plane_code(Code code) {
  if (code == Code::not_ready) return {503, "not_ready", true};
  if (code == Code::unavailable || code == Code::deadline) return {503, "stream_unavailable", true};
  return management_code(code == Code::failed_precondition ? Code::invalid_argument : code);
}

http::Response management_error(const Error& error, std::string_view request_id) {
  const WireCode code = management_code(error.code());
  return respond_with(error, code,
                      json::object{{"code", code.name},
                                   {"message", public_message(error)},
                                   {"request_id", request_id},
                                   {"retryable", code.retryable},
                                   {"details", details_of(error)}});
}

http::Response data_plane_error(const Error& error) {
  const WireCode code = data_plane_code(error.code());
  json::object body{
      {"code", code.name}, {"message", public_message(error)}, {"retryable", code.retryable}};
  if (!error.details().empty()) body["details"] = details_of(error);
  return respond_with(error, code, json::object{{"error", std::move(body)}});
}

http::Response plain_error(const Error& error) {
  return respond_with(error, management_code(error.code()),
                      json::object{{"error", public_message(error)}});
}

json::value stream_error(const Error& error) {
  const WireCode code = management_code(error.code());
  return json::object{
      {"code", code.name}, {"message", public_message(error)}, {"retryable", code.retryable}};
}

std::string public_message(const Error& error) {
  return error.code() == Code::internal ? "the server failed; its log has the cause" : error.what();
}

}  // namespace space::api
