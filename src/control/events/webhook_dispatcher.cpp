#include "control/events/webhook_dispatcher.hpp"

#include "base/defer.hpp"
#include "base/fault.hpp"
#include "base/log.hpp"
#include "control/events/webhooks.hpp"

namespace space::control {

using store::Records;

namespace {

constexpr size_t kMaxConcurrentAttempts = 16;
// Beyond this, new events wait in the organisation's list until the receiver has caught up.
constexpr int64_t kMaxPendingDeliveries = 10'000;

// Turns the webhook's next events into deliveries.
void queue_deliveries(Records& records, Webhook webhook) {
  constexpr size_t kBatch = 500;
  const Events::Query query{
      .types = webhook.types, .is_e2b = webhook.is_e2b, .after = webhook.position};
  const std::vector<Event> events = records.events.list(webhook.org_id, query, kBatch);
  const Time time = now();
  for (const Event& event : events) {
    records.deliveries.save(
        {.id = DeliveryId::generate(),
         .webhook_id = webhook.id,
         .sequence = event.sequence,
         .event_id = event.id,
         .event_type = webhook.is_e2b ? event.e2b_type.value() : event.type,
         .body = to_text(webhook.is_e2b ? event.e2b_document() : event.document()),
         .next_attempt_at = time,
         .created_at = time});
  }
  webhook.position =
      events.size() == kBatch ? events.back().sequence : records.events.last(webhook.org_id);
  records.webhooks.save(webhook);
}

}  // namespace

Task<> WebhookDispatcher::run() { return finally(look_for_work(), tasks_.stop()); }

Task<> WebhookDispatcher::look_for_work() {
  for (;;) {
    const uint64_t seen = events_.version();
    try {
      for (const WebhookId& id : co_await store_.read(
               [](Records& records) { return records.webhooks.ids_with_work(now()); })) {
        if (active_.insert(id).second) tasks_.spawn(cat("serving the webhook ", id), serve(id));
      }
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) log::warn("cannot read webhooks: ", error.what());
    }
    co_await events_.wait(seen);
  }
}

Task<> WebhookDispatcher::serve(WebhookId id) {
  const Defer done{[&] { active_.erase(id); }};
  const auto next_round = [&](Records& records) -> Round {
    const std::optional<Webhook> webhook = records.webhooks.find(id);
    if (!webhook || !webhook->is_enabled) return {};
    if (webhook->position < records.events.last(webhook->org_id) &&
        records.deliveries.count_pending(id) < kMaxPendingDeliveries)
      queue_deliveries(records, *webhook);
    return {*webhook, webhook_firewall(records, webhook->org_id),
            records.deliveries.list_due(id, now(), kMaxConcurrentAttempts)};
  };
  for (;;) {
    // This commit is synced, so that no receiver learns of an event that a power cut then undoes.
    const Round round = co_await store_.write(next_round);
    if (round.due.empty()) break;
    TaskGroup attempts{executor_};
    for (const Delivery& delivery : round.due)
      attempts.spawn(cat("the delivery ", delivery.id), attempt(round, delivery));
    co_await finally(attempts.until_below(1), attempts.stop());
  }
}

Task<> WebhookDispatcher::attempt(const Round& round, Delivery delivery) {
  const DeliveryAttempt outcome = co_await sender_.send(round.webhook, delivery, round.firewall);
  fault_point("webhook.sent");
  co_await store_.write(store::Sync::later, [&](Records& records) {
    std::optional<Webhook> webhook = records.webhooks.find(delivery.webhook_id);
    if (!webhook) return;
    delivery.note(outcome, now());
    records.deliveries.save(delivery);
    // With this status, the receiver asks for no more.
    if (outcome.status != 410 || webhook->url != round.webhook.url) return;
    webhook->is_enabled = false;
    webhook->updated_at = now();
    records.webhooks.save(*webhook);
  });
}

}  // namespace space::control
