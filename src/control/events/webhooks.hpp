#pragma once

#include "control/events/webhook_sender.hpp"
#include "control/idempotency.hpp"
#include "store/store.hpp"

namespace space::control {

// Returns what the operator's firewall denies to an organisation's webhooks.
WebhookSender::Firewall webhook_firewall(store::Records& records, const OrgId& org);

// Manages an organisation's webhooks. WebhookDispatcher makes their deliveries.
class Webhooks {
 public:
  // What a caller may set. A member that is not set keeps its value.
  struct Settings {
    std::optional<std::string> url;
    std::optional<std::string> name;
    std::optional<std::vector<std::string>> types;
    std::optional<bool> is_enabled;
    std::optional<std::string> secret;
  };
  enum class Dialect : uint8_t { native, e2b };

  Webhooks(store::Store& store, const SecretSealer& sealer, WebhookSender& sender)
      : store_(store), sealer_(sealer), sender_(sender) {}

  // The webhook gets the events from now on. Without a secret in `settings`, it gets a new one.
  Task<Webhook> create(OrgId org, RequestKey key, Dialect dialect, Settings settings);
  std::string secret_of(const Webhook& webhook) const { return sender_.secret_of(webhook); }
  Task<Webhook> get(OrgId org, WebhookId id);
  Task<std::vector<Webhook>> list(OrgId org);
  Task<Webhook> update(OrgId org, WebhookId id, Settings settings);
  Task<> remove(OrgId org, WebhookId id);

  // Returns the deliveries of events whose sequence number is lower than `before`, newest first.
  Task<std::vector<Delivery>> deliveries(OrgId org, WebhookId id,
                                         std::optional<DeliveryState> state, int64_t before,
                                         size_t limit);
  // Makes a delivery due now, whatever its state.
  Task<Delivery> retry(OrgId org, WebhookId id, DeliveryId delivery);

 private:
  Task<> check_url(OrgId org, std::optional<std::string> url);
  void apply(store::Records& records, Webhook& webhook, const Settings& settings) const;

  store::Store& store_;
  const SecretSealer& sealer_;
  WebhookSender& sender_;
};

}  // namespace space::control
