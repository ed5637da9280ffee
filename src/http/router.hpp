#pragma once

#include "http/server.hpp"

namespace space::http {

class Router {
 public:
  // In `pattern`, a segment "{name}" matches any segment, and "{name}:verb" any that ends in
  // ":verb". A last segment "*" matches the rest, if any. The first route that matches wins.
  // A GET route answers HEAD too, and the method "*" takes all.
  void add(std::string method, std::string_view pattern, Handler handler);

  // A claim returns the work for a request that it serves, whatever the routes say.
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
