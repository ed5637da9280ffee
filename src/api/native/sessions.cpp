#include "api/native/event_stream.hpp"
#include "api/native/routes.hpp"
#include "api/request.hpp"
#include "base/field.hpp"
#include "http/sse.hpp"

namespace space::api::native {
namespace {

using IssuedSession = control::Sessions::IssuedSession;

// Parses the fields that processes and terminals share. "command" is either an argv array or a
// string to run in a shell.
CommandSpec parse_command_basics(const Field& request) {
  const Field command = request["command"];
  const bool is_line = command.is_string();
  return {.argv = is_line ? std::vector<std::string>{"sh", "-c", command.as<std::string>()}
                          : command.value_or(std::vector<std::string>{"/bin/sh"}),
          .cwd = request["cwd"].optional<std::string>(),
          .env = request["env"].value_or(Environment{}),
          .user = request["user"].optional<std::string>(),
          .timeout = request["timeout"].optional<Duration>(),
          .output_file = request["output_file"].optional<std::string>(),
          .prefers_bash = is_line};
}

SessionSpec parse_process(const Field& request) {
  if (!request["command"]) throw request["command"].wrong_shape("a list of arguments, or a string");
  CommandSpec command = parse_command_basics(request);
  command.open_input = request["stdin"].value_or(false);
  if (const Field pty = request["pty"])
    command.terminal = {pty["cols"].as<int64_t>(), pty["rows"].as<int64_t>()};
  return {.command = std::move(command)};
}

SessionSpec parse_terminal(const Field& request) {
  CommandSpec command = parse_command_basics(request);
  const TerminalSize defaults;
  command.terminal = {request["size"]["cols"].value_or(defaults.cols),
                      request["size"]["rows"].value_or(defaults.rows)};
  return {.command = std::move(command)};
}

SessionSpec parse_watch(const Field& request) {
  return {.path = request["path"].as<std::string>(),
          .recursive = request["recursive"].value_or(false)};
}

SessionSpec parse_port(const Field& request) {
  const auto protocol = parse_enum<PortProtocol>(request["protocol"].as<std::string>());
  if (!protocol || protocol == PortProtocol::cdp)
    throw request["protocol"].wrong_shape(R"("http" or "tcp")");
  return {.port = request["port"].as<int64_t>(), .protocol = protocol};
}

SessionSpec parse_protocol(const Field& request) {
  if (request["protocol"].as<std::string>() != "cdp")
    throw request["protocol"].wrong_shape(R"("cdp")");
  return {.port = request["port"].as<int64_t>(),
          .protocol = PortProtocol::cdp,
          .token_lifetime = parse_token_lifetime(request, SessionSpec{}.token_lifetime)};
}

json::value attach_view(const ApiCall& call, const IssuedSession& issued) {
  const Session& session = issued.session;
  const std::string base = cat(call.services.data_plane.public_url, "/v1/sessions/", session.id);
  const bool has_events =
      session.kind == SessionKind::process || session.kind == SessionKind::file_watch;
  const bool is_port = session.spec.port.has_value();
  return json::object{
      {"url", base + (is_port ? "/proxy" : "/attach")},
      {"events_url", has_events ? json::value(base + "/events") : json::value()},
      {"token", issued.token},
      {"expires_at", time_view(session.token_expires_at)},
      {"token_transport",
       is_port ? json::array{"authorization_header", "sec_websocket_protocol"}
               : json::array{"first_frame", "sec_websocket_protocol", "authorization_header"}}};
}

json::object common_view(const Session& session) {
  return {{"sandbox_id", session.sandbox_id.str()},
          {"state", name_of(session.state)},
          {"attach", nullptr},
          {"created_at", time_view(session.created_at)},
          {"updated_at", time_view(session.updated_at)},
          {"expires_at", time_view(session.expires_at)}};
}

json::value session_view(const Session& session) {
  json::object view = common_view(session);
  view.insert({{"id", session.id.str()},
               {"kind", name_of(session.kind)},
               {"reconnect_count", std::max<int64_t>(session.attachments - 1, 0)},
               {"last_reconnect_reason", nullptr},
               {"scopes", json::array(1, json::value(cat(name_of(session.kind), ":connect")))},
               {"target_port", to_json(session.spec.port)},
               {"target_protocol", to_json(session.spec.protocol)},
               {"target_path", to_json(session.spec.path)}});
  return view;
}

struct SessionRoute {
  const char* route;
  SessionKind kind;
  SessionSpec (*parse)(const Field&);
};

Task<IssuedSession> create(ApiCall& call, SessionRoute session_route, bool streamed = false) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  control::RequestKey key =
      idempotency_key(call.http, cat("POST /sandboxes/{id}/", session_route.route));
  const json::value body = co_await read_optional_json(call.http);
  SessionSpec spec = session_route.parse(Field{body});
  if (streamed && spec.command->terminal)
    throw invalid_field("pty", "needs a WebSocket, so the create cannot be streamed");
  co_return co_await call.services.sessions.create(
      org, std::move(key), sandbox, session_route.kind, std::move(spec), call.caller.issuer,
      streamed ? store::Sync::later : store::Sync::now);
}

Task<> create_session(ApiCall& call, SessionRoute session_route) {
  const IssuedSession issued = co_await create(call, session_route);
  json::value view = session_view(issued.session);
  view.as_object()["attach"] = attach_view(call, issued);
  call.http.always.add("cache-control", "no-store");
  co_await call.reply(201, view);
}

// Starts the command and opens its event stream. A command that cannot start is reported as HTTP
// 400 and not 412, to match the data plane.
Task<std::unique_ptr<EventStream>> open_event_stream(ApiCall& call, const IssuedSession& issued) {
  Session session = issued.session;
  session.spec.command->open_input = false;
  try {
    co_return co_await EventStream::open(call.services, session, last_event_id(call.http),
                                         issued.sync);
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
    throw Error(Code::invalid_argument, error.what());
  }
}

Task<> create_command(ApiCall& call) {
  const bool streamed = http::wants_events(call.http);
  const SessionRoute session_route{"commands", SessionKind::process, parse_process};
  const IssuedSession issued = co_await create(call, session_route, streamed);
  json::object command = common_view(issued.session);
  command["session_id"] = command["process_id"] = issued.session.id.str();
  command["attach"] = attach_view(call, issued);
  if (!streamed) {
    call.http.always.add("cache-control", "no-store");
    co_return co_await call.reply(201, command);
  }
  const std::unique_ptr<EventStream> events = co_await open_event_stream(call, issued);
  co_await http::begin_events(call.http, 201, http::Flush::with_body);
  SseFrameWriter frames{call.http};
  frames.add("command", {{"command", std::move(command)}});
  co_await call.http.while_connected(events->send_all(frames, call.services, issued.session));
}

Task<> list_sessions(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  const auto wanted = call.http.query("kind");
  const auto kind = parse_enum<SessionKind>(wanted.value_or(""));
  if (wanted && !kind)
    throw invalid_field("kind", "must be process, terminal, file_watch, port or protocol");
  const Pager pager = call.pager(cat("sessions of ", sandbox, wanted.value_or("")));
  const auto found = co_await call.services.sessions.list(
      org, sandbox, kind, newest_first_position(pager), pager.fetch_count());
  co_await call.http.respond(pager.respond(found, session_view, newest_first_key<Session>));
}

Task<> get_session(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  const Session session =
      co_await call.services.sessions.get(org, sandbox, call.id<SessionId>("session"));
  co_await call.reply(200, session_view(session));
}

Task<> revoke_session(ApiCall& call) {
  const auto [org, sandbox] = sandbox_ref_of(call);
  const Session session =
      co_await call.services.sessions.revoke(org, sandbox, call.id<SessionId>("session"));
  call.services.processes.hang_up_if_terminal(session);
  co_await call.reply(200, session_view(session));
}

}  // namespace

void add_session_routes(Routes& routes) {
  routes.add("POST", "/sandboxes/{sandbox}/commands", create_command,
             {"createCommand", "Run a command; with Accept: text/event-stream, stream it at once",
              "Idempotency-Key Last-Event-ID CreateProcess", 201, "Command Events<Frame>",
              Tier::supported});
  const auto add = [&](SessionRoute session_route, const char* name, const char* summary,
                       Tier tier) {
    routes.add("POST", cat("/sandboxes/{sandbox}/", session_route.route),
               [session_route](ApiCall& call) { return create_session(call, session_route); },
               {cat("create", name, "Session"), summary, cat("Idempotency-Key Create", name), 201,
                "Session", tier});
  };
  add({"process-sessions", SessionKind::process, parse_process}, "Process",
      "Prepare a command, which starts when it is attached to", Tier::incubating);
  add({"terminal-sessions", SessionKind::terminal, parse_terminal}, "Terminal",
      "Prepare a terminal", Tier::incubating);
  add({"file-watch-sessions", SessionKind::file_watch, parse_watch}, "FileWatch",
      "Prepare to watch a folder", Tier::hidden);
  add({"port-sessions", SessionKind::port, parse_port}, "Port", "Get a token for one port",
      Tier::incubating);
  add({"protocol-sessions", SessionKind::protocol, parse_protocol}, "Protocol",
      "Get a token for a browser's debugging port", Tier::hidden);
  routes.add(
      "GET", "/sandboxes/{sandbox}/sessions", list_sessions,
      {"listSessions", "List a sandbox's sessions, newest first", "kind", 200, "Page<Session>"});
  routes.add("GET", "/sandboxes/{sandbox}/sessions/{session}", get_session,
             {"getSession", "Get a session", "", 200, "Session"});
  routes.add("DELETE", "/sandboxes/{sandbox}/sessions/{session}", revoke_session,
             {"revokeSession", "Revoke a session's token", "", 200, "Session"});
}

}  // namespace space::api::native
