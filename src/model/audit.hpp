#pragma once

#include "base/json.hpp"
#include "model/ids.hpp"

namespace space {

// Something that an admin has asked for, or a login. It outlives its actor, and holds no secret.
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
  std::optional<int64_t> status;  // None while it is under way, or if it was cut off.
  json::value detail;
};
BOOST_DESCRIBE_STRUCT(AuditEvent, (),
                      (id, created_at, actor_id, actor_email, key_id, action, method, path,
                       request_id, address, status, detail))

}  // namespace space
