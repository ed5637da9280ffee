// What has happened to an organisation's sandboxes and builds, as its event stream and its webhooks
// tell it.
#pragma once

#include "model/sandbox.hpp"

namespace space {

// Every type of event, in the native API and in E2B's.
const std::vector<std::string>& event_types();
const std::vector<std::string>& e2b_event_types();
// Throws an error that names `field` and lists `known`, if one of `types` is not among those.
void check_event_types(const std::string& field, const std::vector<std::string>& types,
                       const std::vector<std::string>& known);

// An event is written in the same transaction as the change that it reports.
struct Event {
  OrgId org_id;
  int64_t sequence = 0;  // Counts the organisation's events from 1, without gaps.
  std::string id;
  std::string type;
  std::optional<SandboxId> sandbox_id;
  json::value data;
  Time created_at;
  // These are set only if E2B's API shows the event too.
  std::optional<std::string> e2b_type;
  std::optional<std::string> e2b_template_id;

  json::object document() const;
  json::object e2b_document() const;
};
BOOST_DESCRIBE_STRUCT(Event, (),
                      (org_id, sequence, id, type, sandbox_id, data, created_at, e2b_type,
                       e2b_template_id))

}  // namespace space
