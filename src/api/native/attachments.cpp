// The data plane's routes, which take attachment tokens and nothing else.
#include "api/native/feed.hpp"
#include "api/native/port_proxy.hpp"
#include "api/native/routes.hpp"
#include "api/native/socket.hpp"
#include "api/native/tokens.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

Task<Session> authorize(const http::Exchange& exchange, const Services& services) {
  const SessionId id = SessionId::parse(exchange.parameter("session"));
  const std::string token = attachment_token(exchange);
  co_return co_await services.sessions.authorize(id, token);
}

Task<> stream_session_events(http::Exchange& exchange, const Services& services) {
  refuse_token_in_query(exchange);
  const std::optional<int64_t> last_id = last_event_id(exchange);
  const Session session = co_await authorize(exchange, services);
  if (session.kind != SessionKind::process && session.kind != SessionKind::file_watch) {
    throw Error(Code::invalid_argument, "a ", name_of(session.kind),
                " session has no event stream: use its attach.url");
  }
  Session startable = session;
  if (auto& command = startable.spec.command; command && session.state == SessionState::pending) {
    if (command->terminal)
      throw Error(Code::invalid_argument, "only a WebSocket can start a command with a pty");
    command->open_input = false;
  }
  // Asking for the head must not start the process.
  if (exchange.request.method == "HEAD") co_return co_await http::begin_events(exchange);
  const std::unique_ptr<Feed> feed = co_await Feed::open(services, startable, last_id);
  co_await http::begin_events(exchange);
  EventFrames frames{exchange};
  co_await exchange.while_connected(feed->play(frames, services, session));
}

Task<> proxy_session(http::Exchange& exchange, const Services& services) {
  const Session session = co_await authorize(exchange, services);
  co_await proxy_by_session(exchange, services, session);
}

}  // namespace

void add_attachment_routes(http::Router& router, const Services& services) {
  router.add("GET", "/v1/sessions/{session}/events", [&services](http::Exchange& exchange) {
    return stream_session_events(exchange, services);
  });
  router.add("GET", "/v1/sessions/{session}/attach",
             [&services, registry = std::make_shared<SocketRegistry>()](http::Exchange& exchange) {
               return serve_socket(exchange, services, *registry);
             });
  router.add("*", "/v1/sessions/{session}/proxy/*",
             [&services](http::Exchange& exchange) { return proxy_session(exchange, services); });
  router.claim([&services](http::Exchange& exchange) { return proxy_by_host(exchange, services); });
}

}  // namespace space::api::native
