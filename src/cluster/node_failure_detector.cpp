#include "cluster/node_failure_detector.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "control/templates/builds.hpp"

namespace space::cluster {

using store::Records;

Task<> NodeFailureDetector::run() {
  for (;;) {
    try {
      co_await check_nodes();
    } catch (const Error&) {
      // While the store fails, no node can record a heartbeat, so each gets a full lease again.
      last_heartbeats_.clear();
    }
    co_await sleep_for(500ms);
  }
}

Task<> NodeFailureDetector::check_nodes() {
  std::vector<Node> nodes =
      co_await core_.store.read([](Records& records) { return records.nodes.list(); });
  std::erase_if(nodes, [](const Node& node) { return node.state == NodeState::lost; });
  const Instant instant = std::chrono::steady_clock::now();
  for (const Node& node : nodes) {
    const auto [entry, is_new] =
        last_heartbeats_.try_emplace(node.id, LastHeartbeat{node.heartbeats, instant});
    if (std::exchange(entry->second.heartbeats, node.heartbeats) != node.heartbeats)
      last_heard_ = entry->second.since = instant;
  }
  for (const Node& node : nodes) {
    LastHeartbeat& last = last_heartbeats_.at(node.id);
    const Duration lease = node.report.lease;
    // If every node is silent, the fault is more likely in the control plane, and there is no node
    // to recover sandboxes to. So restart the timer, and do not declare the node lost.
    if (instant - last_heard_ > lease * 3 / 4 && !node.is_terminated) last.since = instant;
    if (instant - last.since > lease * 5 / 4) co_await declare_lost(node);
  }
  if (instant - builds_checked_ > 10s) {
    builds_checked_ = instant;
    co_await fail_orphaned_builds(nodes);
  }
}

Task<> NodeFailureDetector::declare_lost(Node node) {
  const bool is_lost = co_await core_.store.write([&](Records& records) {
    Node stored = store::referenced(records.nodes.find(node.id));
    if (stored.heartbeats != node.heartbeats) return false;
    stored.state = NodeState::lost;
    records.nodes.save(stored);
    for (const Slot& slot : records.slots.list()) {
      if (slot.node_id == node.id) records.slots.remove(slot);
    }
    for (const Build& build : records.builds.list_unfinished()) {
      if (build.node_id == node.id) control::Builds::fail_abandoned(records, build.id);
    }
    return true;
  });
  if (!is_lost) co_return;
  log::warn("node ", node.name, " is lost");
  core_.bus.send(control::Topic::node, node.id.str());
}

// Fails the builds that are over two minutes old and that no node reports. This happens if the
// server that accepted a build exits before it has passed the build to a node.
Task<> NodeFailureDetector::fail_orphaned_builds(const std::vector<Node>& nodes) {
  for (const Build& build : co_await core_.store.read(
           [](Records& records) { return records.builds.list_unfinished(); })) {
    const auto has_build = [&](const Node& node) {
      return std::ranges::count(node.report.builds, build.id) > 0;
    };
    if (now() - build.created_at < 2min || std::ranges::any_of(nodes, has_build)) continue;
    co_await core_.store.write(
        [&](Records& records) { control::Builds::fail_abandoned(records, build.id); });
  }
}

}  // namespace space::cluster
