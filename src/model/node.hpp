#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/template.hpp"

namespace space {

// A resource that a node can run short of.
BOOST_DEFINE_FIXED_ENUM_CLASS(Shortage, uint8_t, disk, memory)

// Returns a message that tells the user why a sandbox is held (frozen by its node because of a
// shortage), and what ends the hold.
std::string explain_hold(Shortage shortage);

// The problems of a machine that has not exited.
struct MachineHealth {
  bool is_unreachable = false;       // The guest agent does not respond.
  std::optional<Shortage> held_for;  // The machine is frozen until this shortage on its node ends.
  bool has_disk_errors = false;

  bool operator==(const MachineHealth&) const = default;
};
BOOST_DESCRIBE_STRUCT(MachineHealth, (), (is_unreachable, held_for, has_disk_errors))

// The status that a node sends with each heartbeat.
struct NodeReport {
  int64_t memory_mib = 0;
  int64_t free_mib = 0;
  // The memory that the node has promised to its machines.
  int64_t committed_mib = 0;
  // The node may promise this multiple of `memory_mib`.
  double overcommit = 1;
  int64_t machines = 0;
  // How many requests for a machine are waiting for admission.
  int64_t waiting = 0;
  // Sandboxes whose machine has exited by itself and has not been cleaned up yet.
  std::vector<SandboxId> ended;
  std::map<std::string, MachineHealth> unhealthy;  // By the sandbox's id.
  int64_t disk_free_mib = 0;
  bool is_disk_full = false;  // Only the disk reserve is still free.
  bool is_leaving = false;    // The node is suspending its sandboxes for `space down`.
  std::vector<BuildId> builds;
  // The cached images, as the first kImageDigits digits of their file digests.
  std::vector<std::string> images;
  // The size in bytes of each base snapshot, by the digest of its release.
  std::map<std::string, int64_t> bases;
  std::vector<Release> system_releases;
  std::optional<Size> largest;  // The largest sandbox that the node takes.

  // The length of the node's current lease. The control plane stores the longer of that and the
  // lease that it grants in reply.
  Duration lease{};

  static constexpr size_t kImageDigits = 12;
};
BOOST_DESCRIBE_STRUCT(NodeReport, (),
                      (memory_mib, free_mib, committed_mib, overcommit, machines, waiting, ended,
                       unhealthy, disk_free_mib, is_disk_full, is_leaving, builds, images, bases,
                       system_releases, largest, lease))

// A node is declared lost once it has sent no heartbeat for 1.25 times its lease, unless all nodes
// are silent (see NodeFailureDetector). By then it has frozen its sandboxes, so they can safely be
// recovered elsewhere.
BOOST_DEFINE_FIXED_ENUM_CLASS(NodeState, uint8_t, ready, lost)

// A host that runs sandboxes.
struct Node {
  NodeId id;
  std::string name;
  std::string address;
  HostProfile host;
  NodeReport report;
  NodeState state = NodeState::ready;
  // A cordoned node keeps its sandboxes, but is chosen for a new one only if that needs a volume
  // that cannot leave the node.
  bool is_cordoned = false;
  // A draining node has its running sandboxes moved to other nodes. Those that are paused or have
  // volumes are only suspended.
  bool is_draining = false;
  bool is_terminated = false;  // Removed for good: the node never gets a lease again.
  int64_t heartbeats = 0;
  Time heartbeat_at;
  Time created_at;

  // Returns an empty Location for the node of a single-host installation, which has no id.
  Location location() const { return id == NodeId{} ? Location{} : id; }
  bool is_schedulable() const {
    return state == NodeState::ready && !is_cordoned && !is_draining && !is_terminated &&
           !report.is_leaving;
  }
};
BOOST_DESCRIBE_STRUCT(Node, (),
                      (id, name, address, host, report, state, is_cordoned, is_draining,
                       is_terminated, heartbeats, heartbeat_at, created_at))

// What a machine or a build needs from the node that it is placed on.
struct PlacementRequest {
  std::optional<SandboxId> machine;
  Size size;
  std::optional<Engine> engine;
  // When restoring a snapshot: the profile of the host that took it.
  std::optional<HostProfile> saved_on;
  std::string file_digest;  // The digest of the image file, to prefer nodes that have it cached.
  Location preferred;
  Location required;    // If set, only this node will do. It may be cordoned, but not draining.
  bool is_new = false;  // The sandbox comes from a template, and has never run.
};

// Throws an error that names the largest amount on offer, unless one of the nodes with these
// ceilings can give all that `wanted` sets. `field` is the request's name for `wanted`. With no
// nodes, nothing is known, and nothing is refused.
void require_fit(const Resources& wanted, const std::vector<Size>& ceilings,
                 std::string_view field = "resources");

// Like `require_fit`. Returns the disk to use if the default one is above an operator's ceiling.
std::optional<int64_t> fit_to_nodes(const Resources& wanted, const std::vector<Size>& ceilings);

// Returns why `node` cannot take the request, as a phrase that follows the node's name, or nullopt
// if it can.
std::optional<std::string> filter_node(const PlacementRequest& request, const Node& node);
// Ranks a node that has passed `filter_node`. The highest score wins. Having room counts most.
// Being the preferred node and having the image are weighed against being emptier. `pending_mib` is
// the memory of what has been placed on the node since its last report.
double score_node(const PlacementRequest& request, const Node& node, int64_t pending_mib);

}  // namespace space
