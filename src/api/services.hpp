#pragma once

#include "control/accounts/accounts.hpp"
#include "control/accounts/signed_tokens.hpp"
#include "control/events/webhooks.hpp"
#include "control/network/credentials.hpp"
#include "control/network/firewall.hpp"
#include "control/nodes/nodes.hpp"
#include "control/overview.hpp"
#include "control/pools/pools.hpp"
#include "control/sandboxes/checkpoints.hpp"
#include "control/sandboxes/ports.hpp"
#include "control/sandboxes/usage_sampler.hpp"
#include "control/templates/builds.hpp"
#include "dataplane/files.hpp"
#include "http/server.hpp"
#include "node/storage/uploads.hpp"
#include "telemetry/requests.hpp"

namespace space::api {

// The addresses at which clients reach the data plane.
struct PublicEndpoints {
  std::string public_url;     // The prefix of attachment URLs. If empty, they are relative.
  std::string domain;         // Exposed ports get the host names PORT-ID.DOMAIN.
  uint16_t port = 0;          // The port on which the data plane listens.
  bool requires_tls = false;  // Whether clients on other hosts must use TLS.

  // Returns the domain for E2B's clients. They use HTTPS, and a wildcard certificate directly under
  // a single label, such as *.localhost, is not accepted, so such a domain gets a second label.
  std::string e2b_domain() const {
    return domain.find('.') == std::string::npos ? "sbx." + domain : domain;
  }
  // Returns the port suffix for URLs, such as ":8090", or "" if `public_url` has no explicit port.
  std::string public_port() const;
  // Returns the data plane's absolute URL for a client that sent `exchange` to the management port.
  // Without `public_url`, the host name is taken from that request.
  std::string url_for(const http::Exchange& exchange) const;
};

// The services that the API handlers call. Business rules belong in these services: a handler only
// translates between them and HTTP.
struct Services {
  control::Accounts& accounts;
  control::Sandboxes& sandboxes;
  control::Checkpoints& checkpoints;
  control::Sessions& sessions;
  control::SignedTokens& tokens;
  control::Ports& ports;
  control::Egress& egress;
  control::Credentials& credentials;
  control::Firewall& firewall;
  control::Templates& templates;
  control::Builds& builds;
  node::Uploads& uploads;
  control::Volumes& volumes;
  control::Recordings& recordings;
  control::UsageSampler& usage_sampler;
  control::Pools& pools;
  control::Quotas& quotas;
  control::Nodes& nodes;
  control::Overview& overview;
  control::CommandHistory& history;
  control::Events& events;
  control::Webhooks& webhooks;
  const control::SecretSealer& sealer;
  dataplane::GuestDialer& guests;
  dataplane::Processes& processes;
  dataplane::Files& files;
  PublicEndpoints data_plane;
  // Who may read /metrics. Empty if metrics are served on a separate port.
  std::optional<telemetry::ScrapeAccess> metrics;
};

}  // namespace space::api
