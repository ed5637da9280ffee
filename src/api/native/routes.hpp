#pragma once

#include "api/routes.hpp"
#include "base/field.hpp"

namespace space::api::native {

void add_sandbox_routes(Routes& routes);
void add_action_routes(Routes& routes);
void add_snapshot_routes(Routes& routes);
void add_operation_routes(Routes& routes);
void add_session_routes(Routes& routes);
void add_process_routes(Routes& routes);
void add_file_routes(Routes& routes);
void add_change_routes(Routes& routes);
void add_port_routes(Routes& routes);
void add_stats_routes(Routes& routes);
void add_network_routes(Routes& routes);
void add_credential_routes(Routes& routes);
void add_volume_routes(Routes& routes);
void add_attachment_routes(Routes& routes);

// Answers 202 for an operation, after waiting up to `wait` for it to end.
Task<> reply_accepted(ApiCall& call, Operation operation, Duration wait);

// {"operation_id", "sandbox_id"}, and the operation itself if it has ended.
json::value accepted_view(const Operation& operation);
json::value sandbox_view(const ApiCall& call, const Sandbox& sandbox);
json::value operation_view(const Operation& operation);
json::value receipt_view(const Receipt& receipt);  // As an operation.

std::optional<std::vector<VolumeMount>> parse_volume_mounts(const Field& field);
json::value mounts_view(const std::vector<VolumeMount>& mounts);

json::value resources_view(const Resources& resources);
Resources parse_resources(const Field& field);

inline dataplane::SandboxRef sandbox_ref_of(const ApiCall& call) {
  return {call.caller.org(), call.id<SandboxId>("sandbox")};
}
inline json::value time_view_us(int64_t unix_us) { return time_view(Time{Duration{unix_us}}); }
inline Task<> reply_ok(const ApiCall& call) { return call.reply(200, json::object{{"ok", true}}); }

// `exit_code`, `cause` and perhaps `signal`, with the status under `status_key`.
json::object exit_view(const protocol::Exited& exited, const char* status_key);
const char* file_type_name(uint32_t mode);
const char* change_name(protocol::Change change);

}  // namespace space::api::native
