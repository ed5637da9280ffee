#pragma once

#include "control/accounts/accounts.hpp"
#include "control/accounts/signed_tokens.hpp"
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

// How clients find the data plane.
struct PublicEndpoints {
  std::string public_url;     // Goes in front of attachment URLs. Empty leaves them relative.
  std::string domain;         // Ports have host names under it.
  uint16_t port = 0;          // Where it listens.
  bool requires_tls = false;  // Of the clients on other hosts.

  // The same for E2B's clients. No certificate can be for all names under a single label.
  std::string e2b_domain() const {
    return domain.find('.') == std::string::npos ? "sbx." + domain : domain;
  }
  // ":8090", or nothing if the scheme's own port leads here.
  std::string public_port() const;
  // For a browser that has reached the management port by this request.
  std::string url_for(const http::Exchange& exchange) const;
};

// What the APIs translate to. No rule lives above this line.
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
  control::UsageSampler& usage_sampler;
  control::Pools& pools;
  control::Quotas& quotas;
  control::Nodes& nodes;
  control::Overview& overview;
  const control::SecretSealer& sealer;
  dataplane::Guests& guests;
  dataplane::Processes& processes;
  dataplane::Files& files;
  PublicEndpoints data_plane;
  std::optional<telemetry::ScrapeAccess> metrics;  // Empty if they have a port of their own.
};

}  // namespace space::api
