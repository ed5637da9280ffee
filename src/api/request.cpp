#include "api/request.hpp"

namespace space::api {

Task<json::value> read_json(http::Exchange& exchange, size_t limit) {
  const std::string type = to_lower(exchange.header("content-type").value_or(""));
  const std::string_view media_type = trim(std::string_view{type}.substr(0, type.find(';')));
  if (media_type != "application/json" &&
      !(media_type.starts_with("application/") && media_type.ends_with("+json"))) {
    throw Error(Code::wrong_media_type, "send the body with Content-Type: application/json");
  }
  co_return parse_json(co_await exchange.read_body(limit), "the body");
}

Task<json::value> read_optional_json(http::Exchange& exchange) {
  if (!exchange.has_body()) co_return json::object{};
  co_return co_await read_json(exchange);
}

std::string_view bearer_token(const http::Exchange& exchange) {
  if (const auto token = exchange.bearer_token()) return *token;
  throw Error(Code::unauthorized, "send a token as Authorization: Bearer <token>");
}

control::RequestKey idempotency_key(const http::Exchange& exchange, std::string scope) {
  const std::string_view key = exchange.header("idempotency-key").value_or("");
  const bool printable =
      std::ranges::all_of(key, [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); });
  if (key.empty() || key.size() > 1024 || !printable) {
    throw invalid_field("Idempotency-Key",
                        "is a required header, of 1 to 1024 printable ASCII characters");
  }
  return {.scope = std::move(scope), .key = std::string{key}, .traceparent = exchange.span};
}

bool query_flag(const http::Exchange& exchange, const std::string& name, bool by_default) {
  const std::string text = to_lower(exchange.query(name).value_or(by_default ? "true" : "false"));
  if (text != "true" && text != "false") throw invalid_field(name, "must be true or false");
  return text == "true";
}

std::optional<int64_t> last_event_id(const http::Exchange& exchange) {
  auto text = exchange.header("last-event-id");
  if (!text) text = exchange.query("last_event_id");
  if (!text) return std::nullopt;
  const auto id = parse_number<int64_t>(*text);
  if (!id || text->starts_with('-'))
    throw invalid_field("Last-Event-ID", "must be a whole number below 2^63");
  return id;
}

Duration preferred_wait(http::Exchange& exchange) {
  constexpr uint64_t kMaxWaitSeconds = 300;
  for (const auto& [name, value] : exchange.request.headers) {
    if (name != "prefer") continue;
    for (const std::string_view preference : split(value, ',')) {
      const auto parts = split(preference.substr(0, preference.find(';')), '=');
      if (parts.size() != 2 || to_lower(trim(parts[0])) != "wait") continue;
      const auto asked = parse_number<uint64_t>(trim(parts[1]));
      if (!asked) throw invalid_field("Prefer", "must give wait in whole seconds, such as wait=30");
      const std::chrono::seconds wait{std::min(*asked, kMaxWaitSeconds)};
      exchange.always.add("preference-applied", cat("wait=", wait.count()));
      return wait;
    }
  }
  return {};
}

}  // namespace space::api
