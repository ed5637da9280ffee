#pragma once

#include <map>
#include <vector>

#include "control/core.hpp"

namespace space::cluster {

// Marks a node as lost once its lease has certainly expired. No clocks are compared across hosts:
// the detector measures from when it saw the last heartbeat, and the node measures from when it
// sent that heartbeat, so the lease always expires on the node first.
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
  Instant last_heard_;  // When a new heartbeat was last seen from any node.
  Instant builds_checked_;
};

}  // namespace space::cluster
