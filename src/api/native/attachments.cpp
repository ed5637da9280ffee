// The data plane's session routes. They accept only a session's attachment token, never an API key.
#include "api/native/event_stream.hpp"
#include "api/native/port_proxy.hpp"
#include "api/native/routes.hpp"
#include "api/native/socket.hpp"
#include "api/native/tokens.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

// `link` is a token that came in the URL. Only a browser's debugging port takes one, because the
// tools that drive a browser are given a URL and nothing else.
Task<Session> authorize(http::Exchange& exchange, const Services& services,
                        std::optional<std::string_view> link = {}) {
  const SessionId id = SessionId::parse(exchange.parameter("session"));
  const std::string token = link ? std::string{*link} : attachment_token(exchange);
  Session session = co_await services.sessions.authorize(id, token);
  if (link && session.spec.protocol != PortProtocol::cdp)
    throw Error(Code::invalid_argument, "send this session's token in a header, not in the URL");
  exchange.subject = session.sandbox_id.str();
  co_return session;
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
  // A HEAD request must not start the process.
  if (exchange.request.method == "HEAD") co_return co_await http::begin_events(exchange);
  const std::unique_ptr<EventStream> events =
      co_await EventStream::open(services, startable, last_id);
  co_await http::begin_events(exchange, 200, http::Flush::with_body);
  SseFrameWriter frames{exchange};
  co_await exchange.while_connected(events->send_all(frames, services, session));
}

Task<> proxy_session(http::Exchange& exchange, const Services& services) {
  const Session session = co_await authorize(exchange, services, exchange.query(kPreviewName));
  co_await proxy_by_session(exchange, services, session);
}

}  // namespace

void add_attachment_routes(Routes& routes) {
  routes.add_without_account(
      AuthMethod::attachment, "GET", "/sessions/{session}/events", stream_session_events,
      {"streamSessionEvents", "Start a command if it has not started, and stream its output",
       "Last-Event-ID", 200, "Events<Frame>", Tier::supported});
  routes.add_without_account(
      AuthMethod::attachment, "GET", "/sessions/{session}/attach",
      [registry = std::make_shared<SocketRegistry>()](http::Exchange& exchange,
                                                      const Services& services) {
        return serve_socket(exchange, services, *registry);
      },
      {"attachSession", "Attach to a session by WebSocket, with input", "", 101});
  routes.add_without_account(
      AuthMethod::attachment, "*", "/sessions/{session}/proxy/*", proxy_session,
      {"proxySession", "Reach a session's port, by any method and with any path after this one", "",
       200, "*/*"});
}

}  // namespace space::api::native
