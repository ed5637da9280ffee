#include "api/services.hpp"

namespace space::api {

std::string PublicEndpoints::public_port() const {
  const auto parts = split(public_url, '/');
  if (parts.size() < 2) return cat(':', port);
  const size_t colon = parts[1].ends_with(']') ? std::string::npos : parts[1].rfind(':');
  return cat(parts[1].substr(std::min(colon, parts[1].size())));
}

std::string PublicEndpoints::url_for(const http::Exchange& exchange) const {
  if (!public_url.empty()) return public_url;
  std::string_view host = exchange.header("host").value_or("");
  if (!host.ends_with(']')) host = host.substr(0, host.rfind(':'));
  if (host.empty() || !is_alphanumeric_or(host, ".-[]:")) host = "127.0.0.1";
  return cat(exchange.is_secure() ? "https://" : "http://", host, ':', port);
}

}  // namespace space::api
