#pragma once

#include "http/server.hpp"

namespace space::http {

class Router {
 public:
  // In `pattern`, a segment "{name}" matches any segment, and "{name}:verb" any that ends in
  // ":verb". The first route that matches wins. A GET route answers HEAD too.
  void add(std::string method, std::string_view pattern, Handler handler);

  // Throws Code::not_found or Code::wrong_method if no route matches.
  Task<> dispatch(Exchange& exchange) const;

 private:
  struct Route {
    std::string method;
    std::vector<std::string> segments;
    Handler handler;
  };

  std::vector<Route> routes_;
};

}  // namespace space::http
