#pragma once

#include <optional>
#include <vector>

#include "control/core.hpp"

namespace space::control {

// Answers the calls of node/api/callbacks.hpp that any node makes, in a cluster or not. Nodes run
// hostile code, so each is told only about what is on it.
class NodeCallbacks {
 public:
  explicit NodeCallbacks(Core& core) : core_(core) {}

  // The name of a caller is its node's id, or empty for the server's own.
  void add_calls(rpc::Table& table);

  // For a node that has started or come back: what it must end before it runs anything.
  static node::HeartbeatReply reconcile_node(store::Records& records, const Location& node,
                                             const std::vector<node::Resident>& residents,
                                             const NodeReport& report);

 private:
  Task<> serve(node::NoteEnd request, Location caller);
  Task<std::optional<SandboxId>> serve(node::GiveUpSlot request, Location caller);
  Task<node::Preempted> serve(node::Preempt request, Location caller);
  Task<std::optional<node::Rules>> serve(node::AskRules request, Location caller);
  Task<std::vector<SnapshotId>> serve(node::WantedSnapshots request, Location caller);
  Task<std::vector<std::string>> serve(node::WantedImages request, Location caller);
  Task<std::vector<Volume>> serve(node::WantedVolumes request, Location caller);
  Task<bool> serve(node::IsAtRest request, Location caller);
  Task<std::optional<Release>> serve(node::FindRelease request, Location caller);
  Task<> serve(node::RememberRelease request, Location caller);
  Task<> serve(node::EndBuild request, Location caller);
  template <class... Requests>
  void add(rpc::Table& table);

  Core& core_;
};

}  // namespace space::control
