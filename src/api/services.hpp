#pragma once

#include "control/accounts.hpp"
#include "control/builds.hpp"
#include "control/checkpoints.hpp"
#include "control/credentials.hpp"
#include "control/firewall.hpp"
#include "control/ports.hpp"
#include "dataplane/files.hpp"

namespace space::api {

// How clients find the data plane.
struct Whereabouts {
  std::string public_url;  // Goes in front of attachment URLs. Empty leaves them relative.
  std::string domain;      // Ports have host names under it.
  uint16_t port = 0;       // Where it listens.
};

// What the APIs translate to. No rule lives above this line.
struct Services {
  control::Accounts& accounts;
  control::Sandboxes& sandboxes;
  control::Checkpoints& checkpoints;
  control::Sessions& sessions;
  control::Ports& ports;
  control::Egress& egress;
  control::Credentials& credentials;
  control::Firewall& firewall;
  control::Templates& templates;
  control::Builds& builds;
  control::Uploads& uploads;
  control::Volumes& volumes;
  dataplane::Guests& guests;
  dataplane::Processes& processes;
  dataplane::Files& files;
  Whereabouts data_plane;
};

}  // namespace space::api
