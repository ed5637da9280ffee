// The data plane's routes, which take attachment tokens and nothing else.
#include "api/native/process_events.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

Task<Session> authorize(const http::Exchange& exchange, const Services& services) {
  for (const char* name : {"token", "access_token", "data_plane_token"}) {
    if (exchange.query(name)) {
      throw Error(
          Code::invalid_argument,
          "a token in the URL would end up in logs: send it as Authorization: Bearer <token>");
    }
  }
  const SessionId id = SessionId::parse(exchange.parameter("session"));
  const std::string_view token = bearer_token(exchange);
  constexpr std::string_view kPrefix = control::Sessions::kTokenPrefix;
  if (!token.starts_with(kPrefix) || token.size() != kPrefix.size() + 64 ||
      !is_lower_hex(token.substr(kPrefix.size()))) {
    throw Error(Code::invalid_argument,
                "this is not an attachment token: use the session's attach.token");
  }
  return services.sessions.authorize(id, token);
}

Task<> stream_session_events(http::Exchange& exchange, const Services& services) {
  const std::optional<int64_t> last_id = last_event_id(exchange);
  const Session session = co_await authorize(exchange, services);
  // Asking for the head must not start the process.
  if (exchange.request.method == "HEAD") co_return co_await http::begin_events(exchange);
  ProcessEvents events = co_await ProcessEvents::open(services, session, last_id);
  co_await http::begin_events(exchange);
  co_await events.send(exchange);
}

}  // namespace

void add_attachment_routes(http::Router& router, const Services& services) {
  router.add("GET", "/v1/sessions/{session}/events", [&services](http::Exchange& exchange) {
    return stream_session_events(exchange, services);
  });
}

}  // namespace space::api::native
