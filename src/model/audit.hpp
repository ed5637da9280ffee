#pragma once

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

// An entry in the audit log: a login, or a request to the admin API that may change something or
// reveals the join token. The entry is kept even if its user is deleted, and contains no secrets.
struct AuditEvent {
  static constexpr Duration kRetention = 400 * 24h;

  AuditEventId id;
  Time created_at;
  UserId actor_id;
  std::string actor_email;
  std::optional<KeyId> key_id;
  std::string action;
  std::string method;
  std::string path;
  std::string request_id;
  std::string address;
  // The HTTP status. Unset while the request is in progress, or if it was interrupted.
  std::optional<int64_t> status;
  json::value detail;
};
BOOST_DESCRIBE_STRUCT(AuditEvent, (),
                      (id, created_at, actor_id, actor_email, key_id, action, method, path,
                       request_id, address, status, detail))

}  // namespace space
