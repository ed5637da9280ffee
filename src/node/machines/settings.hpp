#pragma once

#include "node/capacity/admission.hpp"
#include "node/capacity/ceilings.hpp"

namespace space::node {

// The operator's settings for running machines on this node.
struct Settings {
  fs::path data_dir;
  fs::path system_dir;  // Where `scripts/setup` has installed the engines and system images.
  Duration boot_timeout = 120s;
  runtime::Throttle throttle;
  // How long a guest's agent may be silent before it counts as unreachable. This spans several of
  // the agent's heartbeats.
  Duration agent_timeout = 30s;
  int64_t output_mib_per_process = 4;
  bool base_snapshots = true;
  Capacity capacity;
  Ceilings ceilings;
  bool detaches_cgroups = false;
};

}  // namespace space::node
