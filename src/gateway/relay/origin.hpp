#pragma once

#include "gateway/proxy_connection.hpp"
#include "gateway/relay/exchange.hpp"
#include "http/http2.hpp"

namespace space::gateway {

// Sends the requests of one guest connection to their upstream servers. It connects only when a
// request needs that. A guest that speaks HTTP/2 gets HTTP/2 upstream too, if the server has it.
class Origin {
 public:
  // `http2_tasks` is null for a guest that speaks HTTP/1.
  Origin(ProxyConnection& connection, TaskGroup* http2_tasks)
      : connection_(connection), http2_tasks_(http2_tasks) {}

  // Sends a request that `flow` was admitted for. After a response with the status 101, the
  // upstream connection belongs to the ProxyConnection.
  Task<> send(const Flow& flow, http::Request& request, RequestBody& body, Responder& responder);
  // Leaves the idle upstream connections to the sandbox's later connections.
  void share_idle_links() { idle_.move_to(connection_.egress().idle_links()); }

 private:
  struct Http2Link {
    std::unique_ptr<Link> link;
    http::Http2Connection connection{link->stream};
  };
  // Exactly one is set.
  struct Route {
    std::unique_ptr<Link> http1;
    std::shared_ptr<Http2Link> http2;
  };

  Task<Route> find_route(const Flow& flow, bool may_borrow);
  Task<std::unique_ptr<Link>> dial(const Flow& flow, std::string destination);
  static Task<> run(std::shared_ptr<Http2Link> link);

  ProxyConnection& connection_;
  TaskGroup* http2_tasks_;
  IdleLinks idle_{32};
  // There are several if the site takes fewer streams on a connection than the guest opens.
  std::vector<std::shared_ptr<Http2Link>> http2_;
  bool has_only_http1_ = false;
  Semaphore dialling_{1};
};

// Returns whether the server closed a reused connection without answering. A client expects to see
// that as a broken connection, after which it tries again by itself.
inline bool is_stale_connection(const Error& error) { return error.has_reason("stale_connection"); }

}  // namespace space::gateway
