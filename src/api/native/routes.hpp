#pragma once

#include "api/routes.hpp"
#include "base/field.hpp"

namespace space::api::native {

// SPACE's own REST API, under /v1. Each of these functions registers the routes of one source file.
void add_sandbox_routes(Routes& routes);
void add_action_routes(Routes& routes);
void add_snapshot_routes(Routes& routes);
void add_operation_routes(Routes& routes);
void add_session_routes(Routes& routes);
void add_process_routes(Routes& routes);
void add_history_routes(Routes& routes);
void add_event_routes(Routes& routes);
void add_webhook_routes(Routes& routes);
void add_file_routes(Routes& routes);
void add_change_routes(Routes& routes);
void add_image_routes(Routes& routes);
void add_port_routes(Routes& routes);
void add_stats_routes(Routes& routes);
void add_network_routes(Routes& routes);
void add_credential_routes(Routes& routes);
void add_recording_routes(Routes& routes);
void add_volume_routes(Routes& routes);
void add_attachment_routes(Routes& routes);

// Responds with HTTP 202 for an operation, after waiting up to `wait` for the operation to end.
Task<> reply_accepted(ApiCall& call, Operation operation, Duration wait);

// Returns {"operation_id", "sandbox_id"}, plus "operation" if the operation has ended.
json::value accepted_view(const Operation& operation);
json::value sandbox_view(const ApiCall& call, const Sandbox& sandbox);
json::value operation_view(const Operation& operation);
json::value receipt_view(const Receipt& receipt);  // Formats the receipt as a succeeded operation.

std::optional<std::vector<VolumeMount>> parse_volume_mounts(const Field& field);
json::value mounts_view(const std::vector<VolumeMount>& mounts);

// Parses a number of seconds, or a duration, as a timeout or a time to live takes it.
Duration parse_timeout(const Field& field);
// Parses the `expires_in` of a request for a token.
Duration parse_token_lifetime(const Field& request, Duration by_default);
json::value resources_view(const Resources& resources);
Resources parse_resources(const Field& field);

inline dataplane::SandboxRef sandbox_ref_of(const ApiCall& call) {
  return {call.caller.org(), call.id<SandboxId>("sandbox")};
}
inline json::value time_view_us(int64_t unix_us) { return time_view(Time{Duration{unix_us}}); }
inline Task<> reply_ok(const ApiCall& call) { return call.reply(200, json::object{{"ok", true}}); }

// Returns how a process ended: "exit_code", "cause", "signal" if a signal ended it, and a status
// word in the field named by `status_key`.
json::object exit_view(const protocol::Exited& exited, const char* status_key);
const char* file_type_name(uint32_t mode);
const char* change_name(protocol::Change change);

}  // namespace space::api::native
