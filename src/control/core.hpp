#pragma once

#include "control/accounts/quotas.hpp"
#include "control/change_notifier.hpp"
#include "control/clock.hpp"
#include "control/events/events.hpp"
#include "control/events/webhook_sender.hpp"
#include "control/network/egress.hpp"
#include "control/network/recordings.hpp"
#include "control/sandboxes/activity_tracker.hpp"
#include "control/sandboxes/command_history.hpp"
#include "control/templates/templates.hpp"
#include "control/volumes/volumes.hpp"

namespace space::control {

struct CoreSettings {
  EgressSettings egress;
  Quota quota;
  int64_t queue_limit = 0;
  Duration release_retention{};
  gateway::Settings gateway;  // Its private ranges and its proxy apply to webhooks.
};

// The services that every part of the control plane shares. The caller supplies the first group of
// members, and each of the others is built from those declared before it.
struct Core {
  store::Store& store;
  Bus& bus;
  Fleet& fleet;
  const SecretSealer& sealer;
  const http::Certificate& root;  // The certificate authority that guests trust.
  CoreSettings settings;
  Clock& clock = real_clock();

  ChangeNotifier changes{bus};
  ActivityTracker activity{store, clock};
  Egress egress{store, fleet, sealer, root, settings.egress};
  Quotas quotas{store, settings.quota, settings.queue_limit};
  Templates templates{store, bus, fleet, egress, settings.release_retention};
  Volumes volumes{store, bus, fleet, quotas};
  Recordings recordings{store, bus, fleet, quotas};
  CommandHistory history{store, fleet, sealer};
  Events events{store, bus};
  WebhookSender webhook_sender{sealer, settings.gateway};
};

}  // namespace space::control
