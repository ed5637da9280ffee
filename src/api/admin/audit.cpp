#include "api/admin/routes.hpp"
#include "api/errors.hpp"
#include "base/log.hpp"

namespace space::api::admin {
namespace {

json::value audit_view(const AuditEvent& event) {
  return json::object{{"id", event.id.str()},
                      {"created_at", time_view(event.created_at)},
                      {"actor_id", event.actor_id.str()},
                      {"actor_email", event.actor_email},
                      {"api_key_id", to_json(event.key_id)},
                      {"action", event.action},
                      {"method", event.method},
                      {"path", event.path},
                      {"status", to_json(event.status)},
                      {"request_id", event.request_id},
                      {"address", event.address},
                      {"detail", event.detail}};
}

Task<> list_audit_events(ApiCall& call) {
  const Pager pager = call.pager("audit events");
  const auto found = co_await call.services.overview.audit_events(newest_first_position(pager),
                                                                  pager.fetch_count());
  co_await call.http.respond(pager.respond(found, audit_view, newest_first_key<AuditEvent>));
}

Task<> run_and_capture_status(ApiCall& call, const Routes::Handler& handler, AuditEvent& event) {
  try {
    co_await handler(call);
  } catch (const Error& error) {
    event.status = management_code(error.code()).status;
    throw;
  }
}

Task<> record_outcome(const ApiCall& call, AuditEvent& event) {
  if (const auto& answer = call.http.answer()) event.status = answer->status;
  event.detail = call.audit_detail;
  try {
    co_await call.services.overview.record(event);
  } catch (const Error& error) {
    log::warn("cannot record how audit event ", event.id, " ended: ", error.what());
  }
}

}  // namespace

Task<> audited(ApiCall& call, std::string action, Routes::Handler handler) {
  constexpr size_t kMaxPathLength = 512;
  const http::Exchange& http = call.http;
  const std::string& target = http.request.target;
  AuditEvent event{
      .id = AuditEventId::generate(),
      .created_at = now(),
      .actor_id = call.caller.user.id,
      .actor_email = call.caller.user.email,
      .key_id = call.caller.key,
      .action = std::move(action),
      .method = http.request.method,
      .path = repair_utf8(target.substr(0, std::min(target.find('?'), kMaxPathLength))),
      .request_id = std::string{http.always.get("x-request-id").value_or("")},
      .address = http.peer_ip(),
      .detail = json::object{}};
  co_await call.services.overview.record(event);
  co_await finally(run_and_capture_status(call, handler, event), record_outcome(call, event));
}

void add_audit_routes(Routes& routes) {
  routes.add(
      "GET", "/audit-events", list_audit_events,
      {"listAuditEvents", "List what admins have done, newest first", "", 200, "Page<AuditEvent>"});
}

}  // namespace space::api::admin
