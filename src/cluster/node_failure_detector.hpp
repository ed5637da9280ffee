#pragma once

#include <map>
#include <vector>

#include "control/core.hpp"

namespace space::cluster {

// Declares a node lost once its lease must have run out. It compares no clocks: it counts, on its
// own, from when it saw the node's last heartbeat, which is after the node began to count.
class NodeFailureDetector {
 public:
  explicit NodeFailureDetector(control::Core& core) : core_(core) {}

  Task<> run();

 private:
  using Instant = std::chrono::steady_clock::time_point;
  struct LastHeartbeat {
    int64_t heartbeats = 0;
    Instant since;
  };

  Task<> check_nodes();
  Task<> declare_lost(Node node);
  Task<> fail_orphaned_builds(const std::vector<Node>& nodes);

  control::Core& core_;
  std::map<NodeId, LastHeartbeat> last_heartbeats_;
  Instant last_heard_;  // From any node.
  Instant builds_checked_;
};

}  // namespace space::cluster
