#include "gateway/cache/cache_rules.hpp"

#include <ctime>
#include <set>

#include "base/crypto.hpp"

namespace space::gateway {
namespace {

// The request headers that say nothing about who may see the answer. The cache does not tell these
// apart, unless the response's Vary names them.
bool is_harmless(std::string_view name) {
  constexpr std::array<std::string_view, 19> kNames{"accept",
                                                    "accept-charset",
                                                    "accept-encoding",
                                                    "accept-language",
                                                    "baggage",
                                                    "cache-control",
                                                    "cargo-protocol",
                                                    "content-type",
                                                    "docker-distribution-api-version",
                                                    "host",
                                                    "npm-auth-type",
                                                    "npm-command",
                                                    "npm-in-ci",
                                                    "npm-scope",
                                                    "npm-session",
                                                    "pragma",
                                                    "te",
                                                    "traceparent",
                                                    "user-agent"};
  return std::ranges::count(kNames, name) > 0 || name.starts_with("pacote-") ||
         name == "sec-fetch-mode" || name == "referer";
}

// Returns the value of a directive such as max-age=60. One that is malformed counts as zero.
std::optional<Duration> directive(const http::Headers& headers, std::string_view wanted) {
  for (const auto& [name, value] : headers) {
    if (name != "cache-control") continue;
    for (const std::string_view item : split(value, ',')) {
      const size_t equals = item.find('=');
      if (to_lower(trim(item.substr(0, equals))) == wanted)
        return parse_number<uint32_t>(trim(item.substr(equals + 1))).value_or(0) * 1s;
    }
  }
  return std::nullopt;
}

bool has_directive(const http::Headers& headers, std::string_view name) {
  return directive(headers, name).has_value();
}

std::optional<Time> date_in(const http::Headers& headers, std::string_view name) {
  std::tm parts{};
  if (::strptime(cat(headers.get(name).value_or("")).c_str(), "%a, %d %b %Y %H:%M:%S GMT",
                 &parts) == nullptr)
    return std::nullopt;
  return Time{::timegm(&parts) * 1s};
}

Duration lifetime_of(const http::Headers& response) {
  if (has_directive(response, "no-cache")) return {};
  for (const char* name : {"s-maxage", "max-age"}) {
    if (const auto seconds = directive(response, name)) return *seconds;
  }
  const auto date = date_in(response, "date");
  const auto expires = date_in(response, "expires");
  return date && expires ? *expires - *date : Duration{};
}

}  // namespace

bool may_use_cache(const http::Request& request) {
  return request.method == "GET" && !has_directive(request.headers, "no-store") &&
         std::ranges::all_of(request.headers, is_harmless, &http::Headers::Field::first);
}

bool may_store(const ResponseHead& response) {
  const http::Headers& headers = response.headers;
  // CDNs add a cookie of their own even to public files. It is left out of the stored copy.
  const bool is_personal = has_directive(headers, "private") ||
                           (headers.get("set-cookie") && !has_directive(headers, "public"));
  return response.status == 200 && !response.is_undelimited && !is_personal &&
         !has_directive(headers, "no-store") && !headers.lists("vary", "*") &&
         !headers.lists("content-type", "text/event-stream") &&
         (lifetime_of(headers) > 0s || !conditions_for(headers).empty());
}

std::string variant_of(const http::Headers& request, const http::Headers& response) {
  // Registries choose among formats of JSON by the Accept header, and not all of them say so.
  const bool is_negotiable =
      response.get("content-type").value_or("").find("json") != std::string::npos;
  std::multiset<http::Headers::Field> fields;
  for (const http::Headers::Field& field : request) {
    // Every client takes a body that is not compressed. And some servers compress without saying
    // that they vary.
    if (field.first == "accept-encoding"
            ? response.get("content-encoding").has_value()
            : response.lists("vary", field.first) || (field.first == "accept" && is_negotiable))
      fields.insert(field);
  }
  std::string text;
  for (const auto& [name, value] : fields) text += cat(name, ": ", value, '\n');
  return sha256(text);
}

Duration age_of(const http::Headers& response, Time validated_at, Time time) {
  const Duration on_arrival =
      parse_number<uint32_t>(response.get("age").value_or("")).value_or(0) * 1s;
  return on_arrival + std::chrono::abs(time - validated_at);
}

bool is_fresh(const http::Headers& request, const http::Headers& response, Duration age) {
  return !has_directive(request, "no-cache") && !request.lists("pragma", "no-cache") &&
         age < directive(request, "max-age").value_or(Duration::max()) &&
         age + directive(request, "min-fresh").value_or(0s) < lifetime_of(response);
}

http::Headers conditions_for(const http::Headers& response) {
  if (const auto tag = response.get("etag")) return {{"if-none-match", cat(*tag)}};
  // A file could change again within the second in which it was fetched.
  const auto modified = date_in(response, "last-modified");
  if (!modified || date_in(response, "date") <= modified) return {};
  return {{"if-modified-since", cat(response.get("last-modified").value_or(""))}};
}

}  // namespace space::gateway
