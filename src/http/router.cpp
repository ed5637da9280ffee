#include "http/router.hpp"

namespace space::http {
namespace {

bool matches(const std::vector<std::string>& pattern, Exchange& exchange) {
  const std::vector<std::string>& path = exchange.target.segments;
  const bool open_ended = !pattern.empty() && pattern.back() == "*";
  const size_t fixed = pattern.size() - (open_ended ? 1 : 0);
  if (open_ended ? path.size() < fixed : path.size() != fixed) return false;
  exchange.parameters.clear();
  for (size_t i = 0; i < fixed; ++i) {
    const std::string_view part = pattern[i];
    if (!part.starts_with('{')) {
      if (part != path[i]) return false;
      continue;
    }
    const size_t close = part.find('}');
    const std::string_view suffix = part.substr(close + 1);
    if (!path[i].ends_with(suffix)) return false;
    exchange.parameters.emplace(part.substr(1, close - 1),
                                path[i].substr(0, path[i].size() - suffix.size()));
  }
  return true;
}

}  // namespace

void Router::add(std::string method, std::string_view pattern, Handler handler) {
  const auto segments = split(pattern, '/');
  routes_.push_back({std::move(method),
                     std::string{pattern},
                     {segments.begin(), segments.end()},
                     std::move(handler)});
}

Task<> Router::dispatch(Exchange& exchange) const {
  const std::string& method = exchange.request.method;
  std::vector<std::string> allowed;
  for (const Route& route : routes_) {
    if (!matches(route.segments, exchange)) continue;
    if (route.method == method || route.method == "*" ||
        (route.method == "GET" && method == "HEAD")) {
      exchange.route = route.pattern;
      return route.handler(exchange);
    }
    if (std::ranges::find(allowed, route.method) == allowed.end()) allowed.push_back(route.method);
  }
  const std::string path = quote('/' + join(exchange.target.segments, "/"));
  if (allowed.empty()) throw Error(Code::not_found, "there is no route ", path);
  exchange.always.add("allow", join(allowed, ", "));
  throw Error(Code::wrong_method, path, " takes ", join(allowed, " or "), ", not ", quote(method));
}

}  // namespace space::http
