#pragma once

#include "control/accounts/secret_sealer.hpp"
#include "gateway/upstream_dialer.hpp"
#include "model/webhook.hpp"

namespace space::control {

// Signs a delivery and posts it. The request leaves from the server's own network, so it is held to
// what the gateway denies to every sandbox, and goes through the same proxy.
class WebhookSender {
 public:
  using Firewall = std::vector<Destination>;  // What the operator denies to the organisation.

  WebhookSender(const SecretSealer& sealer, gateway::Settings settings)
      : sealer_(sealer), settings_(std::move(settings)) {}

  // Returns a new secret in the form of Standard Webhooks.
  static std::string new_signing_secret();
  std::string seal_secret(const Webhook& webhook, std::string_view secret) const;
  std::string secret_of(const Webhook& webhook) const;

  // Throws if `url` is malformed, or is denied whatever its name resolves to.
  void check_url(const std::string& url, Firewall firewall);
  // Makes one attempt. A failure is part of the result, and is not thrown.
  Task<DeliveryAttempt> send(const Webhook& webhook, const Delivery& delivery, Firewall firewall);

 private:
  Task<int> post(const Webhook& webhook, const Delivery& delivery, Firewall firewall);
  gateway::UpstreamDialer& dialer();

  const SecretSealer& sealer_;
  gateway::Settings settings_;
  // Made on first use, because it loads the root certificates.
  std::optional<gateway::UpstreamDialer> dialer_;
};

}  // namespace space::control
