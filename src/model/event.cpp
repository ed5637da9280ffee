#include "model/event.hpp"

#include <algorithm>

namespace space {

const std::vector<std::string>& event_types() {
  static const std::vector<std::string> kTypes{
      "sandbox.created",      "sandbox.running",     "sandbox.paused",        "sandbox.suspended",
      "sandbox.stopped",      "sandbox.failed",      "sandbox.deleted",       "sandbox.updated",
      "sandbox.checkpointed", "sandbox.rolled_back", "sandbox.action_failed", "build.started",
      "build.succeeded",      "build.failed"};
  return kTypes;
}

const std::vector<std::string>& e2b_event_types() {
  static const std::vector<std::string> kTypes{
      "sandbox.lifecycle.created", "sandbox.lifecycle.killed",  "sandbox.lifecycle.paused",
      "sandbox.lifecycle.resumed", "sandbox.lifecycle.updated", "sandbox.lifecycle.checkpointed"};
  return kTypes;
}

void check_event_types(const std::string& field, const std::vector<std::string>& types,
                       const std::vector<std::string>& known) {
  check_count(field, types.size(), 64, "entries");
  for (const std::string& type : types) {
    if (std::ranges::count(known, type) == 0)
      throw invalid_field(field, "has ", quote(type), ", which is none of ", join(known, ", "));
  }
}

json::object Event::document() const {
  return {{"id", id},
          {"sequence", sequence},
          {"type", type},
          {"timestamp", format_time(created_at)},
          {"data", data}};
}

json::object Event::e2b_document() const {
  json::object details{{"sandbox_metadata", data.at("metadata")}};
  if (e2b_type == "sandbox.lifecycle.killed") details["kill_reason"] = data.at("cause");
  return {{"version", "v1"},
          {"id", id},
          {"type", e2b_type.value()},
          {"eventData", std::move(details)},
          {"sandboxId", compact_id('i', sandbox_id.value().uuid())},
          {"sandboxExecutionId", sandbox_id.value().uuid()},
          {"sandboxTeamId", org_id.str()},
          {"sandboxTemplateId", e2b_template_id.value()},
          {"sandboxBuildId", ""},
          {"timestamp", format_time(created_at)}};
}

}  // namespace space
