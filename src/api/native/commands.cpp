#include "api/field.hpp"
#include "api/native/process_events.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

CommandSpec parse_command(const Field& request) {
  if (request["pty"]) throw invalid_field("pty", "is not supported by this version of SPACE");
  request["stdin"].optional<bool>();  // Over SSE a process reads end-of-file either way.
  return {.argv = request["command"].as<std::vector<std::string>>(),
          .cwd = request["cwd"].optional<std::string>(),
          .env = request["env"].value_or(Environment{}),
          .user = request["user"].optional<std::string>(),
          .timeout = request["timeout"].optional<Duration>()};
}

json::value command_view(const control::Sessions::Grant& grant, std::string_view data_plane_url) {
  const Session& session = grant.session;
  const std::string base = cat(data_plane_url, "/v1/sessions/", session.id);
  const json::object attach{{"url", base + "/attach"},
                            {"events_url", base + "/events"},
                            {"token", grant.token},
                            {"expires_at", time_view(session.token_expires_at)},
                            {"token_transport", json::array{"first_frame", "sec_websocket_protocol",
                                                            "authorization_header"}}};
  return json::object{{"session_id", session.id.str()},
                      {"process_id", session.id.str()},
                      {"sandbox_id", session.sandbox_id.str()},
                      {"state", name_of(session.state)},
                      {"attach", attach},
                      {"created_at", time_view(session.created_at)},
                      {"updated_at", time_view(session.updated_at)},
                      {"expires_at", time_view(session.expires_at)}};
}

// A process that cannot start is a 400 here, as it is on the data plane.
Task<ProcessEvents> open_events(Call& call, const Session& session) {
  try {
    co_return co_await ProcessEvents::open(call.services, session, last_event_id(call.http));
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
    throw Error(Code::invalid_argument, error.what());
  }
}

Task<> create_command(Call& call) {
  const auto sandbox = call.id<SandboxId>("sandbox");
  control::RequestKey key = idempotency_key(call.http, "POST /sandboxes/{id}/commands");
  const json::value body = co_await read_json(call.http);
  const auto grant = co_await call.services.sessions.create_command(
      call.caller.org(), std::move(key), sandbox, parse_command(Field{body}));
  const json::value command = command_view(grant, call.services.data_plane_url);
  if (!http::wants_events(call.http)) {
    call.http.always.add("cache-control", "no-store");
    co_return co_await call.reply(201, command);
  }
  ProcessEvents events = co_await open_events(call, grant.session);
  std::string prelude;
  http::append_event(prelude, "command", json::object{{"type", "command"}, {"command", command}});
  co_await http::begin_events(call.http, 201);
  co_await events.send(call.http, std::move(prelude));
}

}  // namespace

void add_command_routes(Routes& routes) {
  routes.add("POST", "/sandboxes/{sandbox}/commands", create_command);
}

}  // namespace space::api::native
