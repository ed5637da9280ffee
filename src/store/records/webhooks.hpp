#pragma once

#include "model/webhook.hpp"

namespace space::store {

class Connection;

// Queries on webhooks.
class WebhookRecords {
 public:
  explicit WebhookRecords(Connection& db) : db_(db) {}

  void save(const Webhook& webhook);
  std::optional<Webhook> find(const WebhookId& id);
  std::vector<Webhook> list(const OrgId& org);  // Newest first.
  // Returns the enabled webhooks that have new events, or a delivery that is due at `time`.
  std::vector<WebhookId> ids_with_work(Time time);
  void remove(const WebhookId& id);

 private:
  Connection& db_;
};

// Queries on the deliveries of webhooks.
class DeliveryRecords {
 public:
  explicit DeliveryRecords(Connection& db) : db_(db) {}

  void save(const Delivery& delivery);
  std::optional<Delivery> find(const DeliveryId& id);
  // Returns the deliveries of events whose sequence number is lower than `before`, newest first.
  std::vector<Delivery> list(const WebhookId& webhook, std::optional<DeliveryState> state,
                             int64_t before, size_t limit);
  std::vector<Delivery> list_due(const WebhookId& webhook, Time time, size_t limit);
  int64_t count_pending(const WebhookId& webhook);
  void remove_older_than(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store
