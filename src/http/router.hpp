#pragma once

#include "http/server.hpp"

namespace space::http {

class Router {
 public:
  // In `pattern`, a segment "{name}" matches any segment, and "{name}:verb" any that ends in
  // ":verb". A last segment "*" matches the rest, if any. The first route that matches wins.
  // A GET route answers HEAD too, and the method "*" takes all.
  void add(std::string method, std::string_view pattern, Handler handler);

  // `claim` returns the work for a request whose host it serves, whatever the path.
  using HostClaim = std::function<std::optional<Task<>>(Exchange&)>;
  void claim_hosts(HostClaim claim) { claim_ = std::move(claim); }
  std::optional<Task<>> dispatch_by_host(Exchange& exchange) const {
    return claim_ ? claim_(exchange) : std::nullopt;
  }

  // Throws Code::not_found or Code::wrong_method if no route matches.
  Task<> dispatch(Exchange& exchange) const;

 private:
  struct Route {
    std::string method;
    std::vector<std::string> segments;
    Handler handler;
  };

  std::vector<Route> routes_;
  HostClaim claim_;
};

}  // namespace space::http
