#include "control/events/webhooks.hpp"

namespace space::control {

using store::Records;

namespace {

Webhook visible_webhook(Records& records, const OrgId& org, const WebhookId& id) {
  std::optional<Webhook> webhook = records.webhooks.find(id);
  if (!webhook || webhook->org_id != org) throw Error(Code::not_found, "there is no webhook ", id);
  return std::move(*webhook);
}

}  // namespace

WebhookSender::Firewall webhook_firewall(Records& records, const OrgId& org) {
  const json::value denied = records.firewall_rules.denied_to(org);
  return Destination::parse_all(Field{denied});
}

Task<> Webhooks::check_url(OrgId org, std::optional<std::string> url) {
  if (!url) co_return;
  auto firewall =
      co_await store_.read([&](Records& records) { return webhook_firewall(records, org); });
  sender_.check_url(*url, std::move(firewall));
}

void Webhooks::apply(Records& records, Webhook& webhook, const Settings& settings) const {
  // What happened while it was disabled is not sent.
  if (!webhook.is_enabled) webhook.position = records.events.last(webhook.org_id);
  webhook.url = settings.url.value_or(webhook.url);
  webhook.name = settings.name.value_or(webhook.name);
  webhook.types = settings.types.value_or(webhook.types);
  webhook.is_enabled = settings.is_enabled.value_or(webhook.is_enabled);
  if (settings.secret) webhook.sealed_secret = sender_.seal_secret(webhook, *settings.secret);
  webhook.updated_at = now();
  check_text("name", webhook.name, kMaxNameBytes);
  check_event_types(webhook.is_e2b ? "events" : "types", webhook.types, webhook.known_types());
  records.webhooks.save(webhook);
}

Task<Webhook> Webhooks::create(OrgId org, RequestKey key, Dialect dialect, Settings settings) {
  constexpr size_t kMaxWebhooks = 32;
  co_await check_url(org, settings.url.value_or(""));
  const json::value request = keyed_request(
      sealer_, json::array{to_json(settings.url), to_json(settings.name), to_json(settings.types),
                           to_json(settings.is_enabled), to_json(settings.secret)});
  if (!settings.secret) settings.secret = WebhookSender::new_signing_secret();
  co_return co_await store_.write([&](Records& records) {
    const std::string id = run_once(records, org, key, request, [&] {
      if (records.webhooks.list(org).size() >= kMaxWebhooks)
        throw Error(Code::conflict, "there are ", kMaxWebhooks, " webhooks, which is the limit");
      Webhook webhook{.id = WebhookId::generate(),
                      .org_id = org,
                      .is_e2b = dialect == Dialect::e2b,
                      .position = records.events.last(org),
                      .created_at = now()};
      apply(records, webhook, settings);
      return webhook.id.str();
    });
    return visible_webhook(records, org, WebhookId::parse(id));
  });
}

Task<Webhook> Webhooks::get(OrgId org, WebhookId id) {
  co_return co_await store_.read(
      [&](Records& records) { return visible_webhook(records, org, id); });
}

Task<std::vector<Webhook>> Webhooks::list(OrgId org) {
  co_return co_await store_.read([&](Records& records) { return records.webhooks.list(org); });
}

Task<Webhook> Webhooks::update(OrgId org, WebhookId id, Settings settings) {
  co_await check_url(org, settings.url);
  co_return co_await store_.write([&](Records& records) {
    Webhook webhook = visible_webhook(records, org, id);
    apply(records, webhook, settings);
    return webhook;
  });
}

Task<> Webhooks::remove(OrgId org, WebhookId id) {
  co_await store_.write(
      [&](Records& records) { records.webhooks.remove(visible_webhook(records, org, id).id); });
}

Task<std::vector<Delivery>> Webhooks::deliveries(OrgId org, WebhookId id,
                                                 std::optional<DeliveryState> state, int64_t before,
                                                 size_t limit) {
  co_return co_await store_.read([&](Records& records) {
    return records.deliveries.list(visible_webhook(records, org, id).id, state, before, limit);
  });
}

Task<Delivery> Webhooks::retry(OrgId org, WebhookId id, DeliveryId delivery) {
  co_return co_await store_.write([&](Records& records) {
    const Webhook webhook = visible_webhook(records, org, id);
    std::optional<Delivery> found = records.deliveries.find(delivery);
    if (!found || found->webhook_id != id)
      throw Error(Code::not_found, "there is no delivery ", delivery);
    if (!webhook.is_enabled)
      throw Error(Code::conflict, "the webhook is disabled: enable it first");
    found->state = DeliveryState::pending;
    found->next_attempt_at = now();
    records.deliveries.save(*found);
    return *found;
  });
}

}  // namespace space::control
