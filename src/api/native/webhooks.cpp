#include "api/native/routes.hpp"
#include "api/request.hpp"

namespace space::api::native {
namespace {

json::value webhook_view(const Webhook& webhook) {
  return json::object{{"id", webhook.id.str()},
                      {"url", webhook.url},
                      {"name", webhook.name},
                      {"types", to_json(webhook.types)},
                      {"enabled", webhook.is_enabled},
                      {"api", webhook.is_e2b ? "e2b" : "native"},
                      {"created_at", time_view(webhook.created_at)},
                      {"updated_at", time_view(webhook.updated_at)}};
}

json::value delivery_view(const Delivery& delivery) {
  const DeliveryAttempt last = delivery.last_attempt.value_or(DeliveryAttempt{});
  return json::object{
      {"id", delivery.id.str()},
      {"event_id", delivery.event_id},
      {"event_type", delivery.event_type},
      {"sequence", delivery.sequence},
      {"state", name_of(delivery.state)},
      {"attempts", delivery.attempts},
      {"last_attempt_at", delivery.last_attempt ? time_view(last.at) : json::value()},
      {"last_status", to_json(last.status)},
      {"last_error", to_json(last.error)},
      {"next_attempt_at", time_view(delivery.next_attempt_at)},
      {"created_at", time_view(delivery.created_at)}};
}

Task<control::Webhooks::Settings> read_settings(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  co_return control::Webhooks::Settings{
      request["url"].optional<std::string>(), request["name"].optional<std::string>(),
      request["types"].optional<std::vector<std::string>>(), request["enabled"].optional<bool>(),
      request["secret"].optional<std::string>()};
}

Task<> create_webhook(ApiCall& call) {
  control::Webhooks& webhooks = call.services.webhooks;
  const control::RequestKey key = idempotency_key(call.http, "POST /webhooks");
  const control::Webhooks::Settings settings = co_await read_settings(call);
  const Webhook webhook = co_await webhooks.create(call.caller.org(), key,
                                                   control::Webhooks::Dialect::native, settings);
  json::value view = webhook_view(webhook);
  view.as_object()["secret"] = webhooks.secret_of(webhook);
  call.http.always.add("cache-control", "no-store");
  co_await call.reply(201, view);
}

Task<> list_webhooks(ApiCall& call) {
  const Pager pager = call.pager("webhooks");
  std::vector<Webhook> found = co_await call.services.webhooks.list(call.caller.org());
  co_await call.http.respond(newest_first_page(pager, std::move(found), webhook_view));
}

Task<> get_webhook(ApiCall& call) {
  const Webhook webhook =
      co_await call.services.webhooks.get(call.caller.org(), call.id<WebhookId>("webhook"));
  co_await call.reply(200, webhook_view(webhook));
}

Task<> update_webhook(ApiCall& call) {
  const control::Webhooks::Settings settings = co_await read_settings(call);
  const Webhook webhook = co_await call.services.webhooks.update(
      call.caller.org(), call.id<WebhookId>("webhook"), settings);
  co_await call.reply(200, webhook_view(webhook));
}

Task<> delete_webhook(ApiCall& call) {
  co_await call.services.webhooks.remove(call.caller.org(), call.id<WebhookId>("webhook"));
  co_await reply_ok(call);
}

Task<> list_deliveries(ApiCall& call) {
  const auto id = call.id<WebhookId>("webhook");
  const auto wanted = call.http.query("state");
  const auto state = parse_enum<DeliveryState>(wanted.value_or(""));
  if (wanted && !state) throw invalid_field("state", "must be pending, succeeded or failed");
  const Pager pager = call.pager(cat("deliveries of ", id));
  const int64_t before = highest_first_position(pager);
  const auto found = co_await call.services.webhooks.deliveries(call.caller.org(), id, state,
                                                                before, pager.fetch_count());
  co_await call.http.respond(
      pager.respond(found, delivery_view, [](const Delivery& each) { return cat(each.sequence); }));
}

Task<> retry_delivery(ApiCall& call) {
  const Delivery delivery = co_await call.services.webhooks.retry(
      call.caller.org(), call.id<WebhookId>("webhook"), call.id<DeliveryId>("delivery"));
  co_await call.reply(200, delivery_view(delivery));
}

}  // namespace

void add_webhook_routes(Routes& routes) {
  routes.add("POST", "/webhooks", create_webhook,
             {"createWebhook", "Have the organisation's events posted to a URL",
              "Idempotency-Key CreateWebhook", 201, "Webhook"});
  routes.add("GET", "/webhooks", list_webhooks,
             {"listWebhooks", "List webhooks, newest first", "", 200, "Page<Webhook>"});
  routes.add("GET", "/webhooks/{webhook}", get_webhook,
             {"getWebhook", "Get a webhook", "", 200, "Webhook"});
  routes.add("PATCH", "/webhooks/{webhook}", update_webhook,
             {"updateWebhook", "Change a webhook", "UpdateWebhook", 200, "Webhook"});
  routes.add("DELETE", "/webhooks/{webhook}", delete_webhook,
             {"deleteWebhook", "Delete a webhook, with its deliveries", "", 200, "Ok"});
  routes.add("GET", "/webhooks/{webhook}/deliveries", list_deliveries,
             {"listDeliveries", "List a webhook's deliveries, newest first", "delivery-state", 200,
              "Page<Delivery>"});
  routes.add("POST", "/webhooks/{webhook}/deliveries/{delivery}:retry", retry_delivery,
             {"retryDelivery", "Send a delivery again now", "", 200, "Delivery"});
}

}  // namespace space::api::native
