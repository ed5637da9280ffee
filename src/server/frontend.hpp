#pragma once

#include "api/services.hpp"
#include "node/api/node_service.hpp"
#include "server/installation.hpp"

namespace space::server {

// The services behind the HTTP APIs, which `space up` and the API and data-plane roles all need.
// The caller supplies the first five members. Each other member is built from those above it, so
// their order matters.
struct Frontend {
  Executor executor;
  Installation& installation;
  control::Core& core;
  node::Uploads& uploads;
  api::PublicEndpoints endpoints;

  // Runs the services' background tasks until cancelled.
  Task<> run();

  const Cluster& cluster = installation.accounts.cluster();
  control::Credentials credentials{core.store, core.sealer, core.egress, cluster.managing_org_id};
  control::Firewall firewall{core.store, core.egress};
  control::Builds builds{core.store,
                         core.fleet,
                         core.egress,
                         core.quotas,
                         cluster.managing_org_id,
                         installation.options.images.registries};
  control::Pools pools{core, cluster.managing_org_id};
  control::Nodes nodes{core, installation.secret_store, cluster.id};
  control::Sandboxes sandboxes{core};
  control::Checkpoints checkpoints{core.store, sandboxes, core.bus, core.fleet};
  control::Sessions sessions{core.store, core.changes, core.sealer};
  control::SignedTokens tokens{core.store, core.changes, core.sealer};
  control::Ports ports{core.store, core.changes};
  control::UsageSampler usage_sampler{core.store, core.fleet};
  control::Overview overview{core.store};
  control::Webhooks webhooks{core.store, core.sealer, core.webhook_sender};

  dataplane::GuestDialer guests{sandboxes, core.activity, core.fleet};
  dataplane::Processes processes{executor, guests, sessions, core.history};
  dataplane::Files files{guests, processes};

  api::Services services{installation.accounts,
                         sandboxes,
                         checkpoints,
                         sessions,
                         tokens,
                         ports,
                         core.egress,
                         credentials,
                         firewall,
                         core.templates,
                         builds,
                         uploads,
                         core.volumes,
                         core.recordings,
                         usage_sampler,
                         pools,
                         core.quotas,
                         nodes,
                         overview,
                         core.history,
                         core.events,
                         webhooks,
                         core.sealer,
                         guests,
                         processes,
                         files,
                         endpoints,
                         installation.options.telemetry.access_on_management_port()};
};

}  // namespace space::server
