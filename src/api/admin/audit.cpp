#include "api/admin/routes.hpp"
#include "api/errors.hpp"
#include "base/log.hpp"

namespace space::api::admin {
namespace {

using AuditEntry = control::Overview::AuditEntry;

json::value audit_view(const AuditEntry& event) {
  return json::object{{"id", event.id.str()},
                      {"created_at", time_view(event.created_at)},
                      {"actor_id", event.actor_id.str()},
                      {"actor_email", event.actor_email},
                      {"api_key_id", to_json(event.key_id)},
                      {"api_key_name", to_json(event.key_name)},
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
  co_await call.http.respond(pager.respond(found, audit_view, newest_first_key<AuditEntry>));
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
    // A member could otherwise bury the log under requests that change nothing.
    const bool is_noise =
        event.status >= 400 && event.status < 500 && !event.path.starts_with("/admin/");
    Task<> writing =
        is_noise ? call.services.overview.forget(event.id) : call.services.overview.record(event);
    co_await std::move(writing);
  } catch (const Error& error) {
    log::warn("cannot record how audit event ", event.id, " ended: ", error.what());
  }
}

AuditEvent event_for(const http::Exchange& http, const control::Principal& caller,
                     std::string action) {
  constexpr size_t kMaxPathLength = 512;
  const std::string& target = http.request.target;
  return {.id = AuditEventId::generate(),
          .created_at = now(),
          .actor_id = caller.user.id,
          .actor_email = caller.user.email,
          .key_id = caller.key,
          .action = std::move(action),
          .method = http.request.method,
          .path = repair_utf8(target.substr(0, std::min(target.find('?'), kMaxPathLength))),
          .request_id = std::string{http.always.get("x-request-id").value_or("")},
          .address = http.peer_ip(),
          .detail = json::object{}};
}

}  // namespace

Task<> audit_failed_login(const http::Exchange& http, const Services& services,
                          std::optional<std::string> email) {
  AuditEvent event = event_for(http, {}, "logIn");
  event.status = management_code(Code::unauthorized).status;
  return services.overview.record_failed_login(std::move(event), std::move(email));
}

Task<> audited(ApiCall& call, std::string action, Routes::Handler handler) {
  constexpr size_t kMaxNameLength = 128;
  // In an audited route's path, {name} is always a template's.
  if (call.http.parameters.contains("name"))
    call.audit_detail["template_name"] =
        repair_utf8(call.http.parameter("name").substr(0, kMaxNameLength));
  AuditEvent event = event_for(call.http, call.caller, std::move(action));
  event.detail = call.audit_detail;
  co_await call.services.overview.record(event);
  co_await finally(run_and_capture_status(call, handler, event), record_outcome(call, event));
}

void add_audit_routes(Routes& routes) {
  routes.add("GET", "/audit-events", list_audit_events,
             {"listAuditEvents", "List sign-ins and administrative changes, newest first", "", 200,
              "Page<AuditEvent>"});
}

}  // namespace space::api::admin
