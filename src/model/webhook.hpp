#pragma once

#include "model/event.hpp"

namespace space {

// An address to which an organisation's events are posted.
struct Webhook {
  WebhookId id;
  OrgId org_id;
  std::string url;
  std::string name;
  std::vector<std::string> types;  // Empty for all of them.
  bool is_enabled = true;
  bool is_e2b = false;  // It gets E2B's events, in E2B's form and with E2B's signature.
  std::string sealed_secret;
  int64_t position = 0;  // The sequence number of the last event that has been considered for it.
  Time created_at;
  Time updated_at;

  const std::vector<std::string>& known_types() const {
    return is_e2b ? e2b_event_types() : event_types();
  }
};
BOOST_DESCRIBE_STRUCT(Webhook, (),
                      (id, org_id, url, name, types, is_enabled, is_e2b, sealed_secret, position,
                       created_at, updated_at))

// How one attempt to post an event went.
struct DeliveryAttempt {
  Time at;
  std::optional<int64_t> status;     // The receiver's HTTP status, if it answered.
  std::optional<std::string> error;  // Why it did not.

  bool has_succeeded() const { return status >= 200 && status < 300; }
};
BOOST_DESCRIBE_STRUCT(DeliveryAttempt, (), (at, status, error))

BOOST_DEFINE_FIXED_ENUM_CLASS(DeliveryState, uint8_t, pending, succeeded, failed)

// One event on its way to one webhook. It has its own copy of the event, which may expire first.
struct Delivery {
  DeliveryId id;
  WebhookId webhook_id;
  int64_t sequence = 0;  // The event's.
  std::string event_id;
  std::string event_type;
  std::string body;
  DeliveryState state = DeliveryState::pending;
  int64_t attempts = 0;
  std::optional<DeliveryAttempt> last_attempt;
  std::optional<Time> next_attempt_at;  // Set while it is pending.
  Time created_at;

  // Notes an attempt, and schedules the next one if it has failed and any are left.
  void note(DeliveryAttempt attempt, Time time);
};
BOOST_DESCRIBE_STRUCT(Delivery, (),
                      (id, webhook_id, sequence, event_id, event_type, body, state, attempts,
                       last_attempt, next_attempt_at, created_at))

}  // namespace space
