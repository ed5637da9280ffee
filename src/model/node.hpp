#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/template.hpp"

namespace space {

// What a node can run short of.
BOOST_DEFINE_FIXED_ENUM_CLASS(Shortage, uint8_t, disk, memory)

// Why a sandbox is held, and what ends that.
std::string explain_hold(Shortage shortage);

// What is wrong with a machine that is still there.
struct MachineHealth {
  bool is_unreachable = false;       // Its agent is silent.
  std::optional<Shortage> held_for;  // It is frozen until its node has room again.
  bool has_disk_errors = false;

  bool operator==(const MachineHealth&) const = default;
};
BOOST_DESCRIBE_STRUCT(MachineHealth, (), (is_unreachable, held_for, has_disk_errors))

// What a node says of itself, with each heartbeat.
struct NodeReport {
  int64_t memory_mib = 0;
  int64_t free_mib = 0;
  int64_t committed_mib = 0;
  double overcommit = 1;
  int64_t machines = 0;
  int64_t waiting = 0;
  std::vector<SandboxId> ended;                    // By themselves, and not yet cleared away.
  std::map<std::string, MachineHealth> unhealthy;  // By the sandbox's id.
  int64_t disk_free_mib = 0;
  bool is_disk_full = false;  // Only its reserve is left.
  bool is_leaving = false;    // It is suspending its sandboxes for `space down`.
  std::vector<BuildId> builds;
  std::vector<std::string> images;       // The start of each file's digest.
  std::map<std::string, int64_t> bases;  // Their bytes, by the digest of their release.
  std::vector<Release> system_releases;

  Duration lease{};  // That it was granted in return.

  static constexpr size_t kImageDigits = 12;
};
BOOST_DESCRIBE_STRUCT(NodeReport, (),
                      (memory_mib, free_mib, committed_mib, overcommit, machines, waiting, ended,
                       unhealthy, disk_free_mib, is_disk_full, is_leaving, builds, images, bases,
                       system_releases, lease))

// A node is lost once it has been silent for longer than its lease, and so has frozen its
// sandboxes.
BOOST_DEFINE_FIXED_ENUM_CLASS(NodeState, uint8_t, ready, lost)

// A host that runs sandboxes.
struct Node {
  NodeId id;
  std::string name;
  std::string address;
  HostProfile host;
  NodeReport report;
  NodeState state = NodeState::ready;
  bool is_cordoned = false;
  bool is_draining = false;
  bool is_terminated = false;  // It gets no lease again.
  int64_t heartbeats = 0;
  Time heartbeat_at;
  Time created_at;

  Location location() const { return id == NodeId{} ? Location{} : id; }
  bool takes_work() const {
    return state == NodeState::ready && !is_cordoned && !is_draining && !is_terminated &&
           !report.is_leaving;
  }
};
BOOST_DESCRIBE_STRUCT(Node, (),
                      (id, name, address, host, report, state, is_cordoned, is_draining,
                       is_terminated, heartbeats, heartbeat_at, created_at))

// What a machine, or a build, asks of a node.
struct PlacementRequest {
  std::optional<SandboxId> machine;
  Size size;
  std::optional<Engine> engine;
  std::optional<HostProfile> saved_on;
  std::string file_digest;  // Of its image.
  Location preferred;
  Location required;  // It then goes there even if that is cordoned.
};

// Why it cannot go there, if it cannot.
std::optional<std::string> filter_node(const PlacementRequest& request, const Node& node);
// Of the nodes that fit, the highest is best: one with room, then one that has the snapshot or the
// image, then the emptiest. `pending_mib` has been sent there since its report.
double score_node(const PlacementRequest& request, const Node& node, int64_t pending_mib);

}  // namespace space
