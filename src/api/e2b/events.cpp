// E2B's routes for lifecycle events and their webhooks.
#include "api/e2b/common.hpp"

namespace space::api::e2b {
namespace {

int64_t query_number(const http::Exchange& exchange, const std::string& name, int64_t by_default,
                     int64_t min, int64_t max) {
  const auto text = exchange.query(name);
  const auto number = text ? parse_number<int64_t>(*text) : by_default;
  if (!number) throw invalid_field(name, "must be a whole number");
  check_range(name, *number, min, max);
  return *number;
}

Task<> list_lifecycle_events(ApiCall& call) {
  control::Events::Query query{
      .is_e2b = true,
      .newest_first = !query_flag(call.http, "orderAsc", false),
      .skip = static_cast<size_t>(query_number(call.http, "offset", 0, 0, INT32_MAX))};
  for (const auto& [name, value] : call.http.target.query) {
    if (name == "types") query.types.push_back(value);
  }
  check_event_types("types", query.types, e2b_event_types());
  // A sandbox's events outlive it, so the sandbox itself is not looked up.
  const bool is_of_one = call.http.parameters.contains("sandbox");
  if (is_of_one) query.sandbox = parse_id(call.http.parameter("sandbox")).value_or(SandboxId{});
  const size_t limit = query_number(call.http, "limit", 10, 1, 100);
  json::array page;
  for (const Event& event : co_await call.services.events.list(call.caller.org(), query, limit))
    page.push_back(event.e2b_document());
  if (is_of_one && page.empty() && query.skip == 0 && query.types.empty())
    co_await sandbox_of(call);
  co_await call.reply(200, page);
}

json::value e2b_webhook_view(const Webhook& webhook) {
  return json::object{{"id", webhook.id.str()},
                      {"teamID", webhook.org_id.str()},
                      {"name", webhook.name},
                      {"createdAt", time_view(webhook.created_at)},
                      {"enabled", webhook.is_enabled},
                      {"url", webhook.url},
                      {"events", to_json(webhook.types)}};
}

Task<control::Webhooks::Settings> read_webhook(ApiCall& call) {
  const json::value body = co_await read_json(call.http);
  const Field request{body};
  co_return control::Webhooks::Settings{
      request["url"].optional<std::string>(), request["name"].optional<std::string>(),
      request["events"].optional<std::vector<std::string>>(), request["enabled"].optional<bool>(),
      request["signatureSecret"].optional<std::string>()};
}

Task<Webhook> webhook_of(ApiCall& call) {
  const Webhook webhook =
      co_await call.services.webhooks.get(call.caller.org(), call.id<WebhookId>("webhook"));
  if (!webhook.is_e2b) throw Error(Code::not_found, "there is no webhook ", webhook.id);
  co_return webhook;
}

Task<> register_webhook(ApiCall& call) {
  const control::Webhooks::Settings settings = co_await read_webhook(call);
  if (settings.secret.value_or("").empty()) throw invalid_field("signatureSecret", "is required");
  const Webhook webhook = co_await call.services.webhooks.create(
      call.caller.org(), unique_request_key(), control::Webhooks::Dialect::e2b, settings);
  co_await call.reply(201, e2b_webhook_view(webhook));
}

Task<> list_registered(ApiCall& call) {
  json::array views;
  for (const Webhook& webhook : co_await call.services.webhooks.list(call.caller.org())) {
    if (webhook.is_e2b) views.push_back(e2b_webhook_view(webhook));
  }
  co_await call.reply(200, views);
}

Task<> get_registered(ApiCall& call) {
  const Webhook webhook = co_await webhook_of(call);
  co_await call.reply(200, e2b_webhook_view(webhook));
}

Task<> update_registered(ApiCall& call) {
  const control::Webhooks::Settings settings = co_await read_webhook(call);
  Webhook webhook = co_await webhook_of(call);
  webhook = co_await call.services.webhooks.update(webhook.org_id, webhook.id, settings);
  co_await call.reply(200, e2b_webhook_view(webhook));
}

Task<> unregister_webhook(ApiCall& call) {
  const Webhook webhook = co_await webhook_of(call);
  co_await call.services.webhooks.remove(webhook.org_id, webhook.id);
  co_await call.http.respond({200});
}

}  // namespace

void add_event_routes(Routes& routes) {
  routes.add("GET", "/events/sandboxes", list_lifecycle_events);
  routes.add("GET", "/events/sandboxes/{sandbox}", list_lifecycle_events);
  routes.add("POST", "/events/webhooks", register_webhook);
  routes.add("GET", "/events/webhooks", list_registered);
  routes.add("GET", "/events/webhooks/{webhook}", get_registered);
  routes.add("PATCH", "/events/webhooks/{webhook}", update_registered);
  routes.add("DELETE", "/events/webhooks/{webhook}", unregister_webhook);
}

}  // namespace space::api::e2b
