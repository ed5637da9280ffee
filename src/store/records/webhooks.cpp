#include "store/records/webhooks.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Webhook> kWebhooks{"webhooks"};
const Table<Delivery> kDeliveries{"deliveries"};

}  // namespace

void WebhookRecords::save(const Webhook& webhook) { kWebhooks.save(db_, webhook); }

std::optional<Webhook> WebhookRecords::find(const WebhookId& id) {
  return kWebhooks.one(db_, "WHERE id = ?1", id);
}

std::vector<Webhook> WebhookRecords::list(const OrgId& org) {
  return kWebhooks.all(db_, "WHERE org_id = ?1 ORDER BY created_at DESC, id DESC", org);
}

std::vector<WebhookId> WebhookRecords::ids_with_work(Time time) {
  return column<WebhookId>(db_,
                           "SELECT id FROM webhooks WHERE is_enabled = 1 AND ("
                           "EXISTS (SELECT 1 FROM events WHERE org_id = webhooks.org_id AND "
                           "sequence > webhooks.position) "
                           "OR EXISTS (SELECT 1 FROM deliveries WHERE webhook_id = webhooks.id AND "
                           "next_attempt_at <= ?1))",
                           time);
}

void WebhookRecords::remove(const WebhookId& id) {
  post(db_, "DELETE FROM webhooks WHERE id = ?1", id);
}

void DeliveryRecords::save(const Delivery& delivery) { kDeliveries.save(db_, delivery); }

std::optional<Delivery> DeliveryRecords::find(const DeliveryId& id) {
  return kDeliveries.one(db_, "WHERE id = ?1", id);
}

std::vector<Delivery> DeliveryRecords::list(const WebhookId& webhook,
                                            std::optional<DeliveryState> state, int64_t before,
                                            size_t limit) {
  return kDeliveries.all(db_,
                         "WHERE webhook_id = ?1 AND state = COALESCE(?2, state) AND sequence < ?3 "
                         "ORDER BY sequence DESC LIMIT ?4",
                         webhook, state, before, limit);
}

std::vector<Delivery> DeliveryRecords::list_due(const WebhookId& webhook, Time time, size_t limit) {
  return kDeliveries.all(
      db_,
      "WHERE webhook_id = ?1 AND next_attempt_at <= ?2 ORDER BY next_attempt_at, sequence LIMIT ?3",
      webhook, time, limit);
}

int64_t DeliveryRecords::count_pending(const WebhookId& webhook) {
  return column<int64_t>(db_,
                         "SELECT COUNT(*) FROM deliveries WHERE webhook_id = ?1 AND "
                         "next_attempt_at IS NOT NULL",
                         webhook)
      .at(0);
}

void DeliveryRecords::remove_older_than(Time time) {
  post(db_, "DELETE FROM deliveries WHERE created_at < ?1", time);
}

}  // namespace space::store
