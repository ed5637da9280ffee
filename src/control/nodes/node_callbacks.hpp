#pragma once

#include <optional>
#include <vector>

#include "control/core.hpp"

namespace space::control {

// Serves the calls that nodes make to the control plane (node/api/callbacks.hpp), on a single
// server and in a cluster. Nodes run hostile code, so each gets the network rules and secrets only
// of what is placed on it. For garbage collection, any node can list all snapshots, images and
// volumes.
class NodeCallbacks {
 public:
  explicit NodeCallbacks(Core& core) : core_(core) {}

  // Registers the handlers. The table's caller name is the node's id, or empty for the server's own
  // node.
  void add_calls(rpc::Table& table);

  // Compares the machines of a node that has started or reconnected with the store. Returns the
  // machines that the node must stop or destroy before it runs anything. Also removes the slots,
  // and fails the builds, that the node no longer has.
  static node::HeartbeatReply reconcile_node(store::Records& records, const Location& node,
                                             const std::vector<node::Resident>& residents,
                                             const NodeReport& report);

 private:
  Task<> serve(node::NoteEnd request, Location caller);
  Task<std::optional<SandboxId>> serve(node::GiveUpSlot request, Location caller);
  Task<node::Preempted> serve(node::Preempt request, Location caller);
  Task<std::optional<node::Rules>> serve(node::AskRules request, Location caller);
  Task<node::WantedObjects> serve(node::AskWanted request, Location caller);
  Task<bool> serve(node::IsAtRest request, Location caller);
  Task<std::optional<Release>> serve(node::FindRelease request, Location caller);
  Task<> serve(node::RememberRelease request, Location caller);
  Task<> serve(node::EndBuild request, Location caller);
  Task<std::optional<int64_t>> serve(node::BeginRecordingPart request, Location caller);
  Task<std::optional<RecordingPart>> serve(node::FindRecordingPart request, Location caller);
  Task<> serve(node::EndRecordingPart request, Location caller);
  template <class... Requests>
  void add(rpc::Table& table);

  Core& core_;
};

}  // namespace space::control
