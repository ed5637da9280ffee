#pragma once

#include "control/accounts.hpp"
#include "dataplane/processes.hpp"

namespace space::api {

// What the APIs translate to. No rule lives above this line.
struct Services {
  control::Accounts& accounts;
  control::Sandboxes& sandboxes;
  control::Sessions& sessions;
  dataplane::Processes& processes;
  std::string data_plane_url;  // Goes in front of attachment URLs. Empty leaves them relative.
};

}  // namespace space::api
