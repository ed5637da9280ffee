#pragma once

#include "http/server.hpp"

namespace space::http {

// Chooses the handler for a request by its method and path.
class Router {
 public:
  // Adds a route. In `pattern`, the segment "{name}" matches any segment, and "{name}:verb" matches
  // any segment that ends in ":verb". A final "*" matches the rest of the path, which may be empty.
  // The first matching route wins. A GET route also serves HEAD, and the method "*" serves every
  // method.
  void add(std::string method, std::string_view pattern, Handler handler);

  // A claim takes over requests regardless of the routes. It returns the task that serves the
  // request, or nullopt to decline it.
  using Claim = std::function<std::optional<Task<>>(Exchange&)>;
  void claim(Claim claim) { claims_.push_back(std::move(claim)); }
  std::optional<Task<>> dispatch_claimed(Exchange& exchange) const {
    for (const Claim& claim : claims_) {
      if (auto work = claim(exchange)) return work;
    }
    return std::nullopt;
  }

  // Throws Code::not_found or Code::wrong_method if no route matches.
  Task<> dispatch(Exchange& exchange) const;

 private:
  struct Route {
    std::string method;
    std::string pattern;
    std::vector<std::string> segments;
    Handler handler;
  };

  std::vector<Route> routes_;
  std::vector<Claim> claims_;
};

}  // namespace space::http
