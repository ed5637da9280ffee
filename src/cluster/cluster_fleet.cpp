#include "cluster/cluster_fleet.hpp"

#include <algorithm>

#include "control/change_notifier.hpp"
#include "node/api/callbacks.hpp"

namespace space::cluster {

using guest_client::CallGroup;

namespace {

Task<CallGroup::Cut> ask_cut(std::shared_ptr<rpc::Remote> remote, node::AskCut question) {
  try {
    co_return co_await remote->ask(question);
  } catch (const Error&) {
    co_return CallGroup::Cut::none;
  }
}

Task<> mark_call(std::shared_ptr<rpc::Remote> remote, node::MarkCall mark) {
  co_await remote->ask(mark);
}

}  // namespace

Task<> ClusterFleet::run() { return finally(refresh_periodically(), tasks_.stop()); }

Task<> ClusterFleet::refresh_periodically() {
  Notifier changed;
  bool has_changed = false;
  const control::Bus::Subscription subscription =
      bus_.listen(control::Topic::node, [&](std::string_view) {
        has_changed = true;
        changed.notify_all();
      });
  for (;;) {
    co_await finishes_within(1s, changed.until([&] { return std::exchange(has_changed, false); }));
    try {
      co_await refresh();
    } catch (const Error& error) {
      // While the store is unavailable, keep using the cached records.
      if (error.code() != Code::unavailable) throw;
    }
    co_await sleep_for(50ms);  // Batches the refreshes when many nodes join at once.
  }
}

Task<> ClusterFleet::refresh() {
  // Reads can finish out of order, and an older list must not replace a newer one. So refreshes
  // take turns, and one that begins after this call serves it too.
  const uint64_t too_early = last_refresh_begun_;
  const Semaphore::Permit turn = co_await refreshing_.acquire();
  if (last_refresh_done_ > too_early) co_return;
  ++last_refresh_begun_;
  std::vector<Release> releases;
  std::vector<Engine> engines;
  std::vector<Size> ceilings;
  std::vector<NodeId> newly_drained;
  for (Node& node :
       co_await store_.read([](store::Records& records) { return records.nodes.list(); })) {
    // If several nodes have a release of a system template, the oldest node's release is used.
    for (const Release& release : node.report.system_releases) {
      if (!node.is_terminated &&
          std::ranges::count(releases, release.template_name, &Release::template_name) == 0)
        releases.push_back(release);
    }
    if (!node.is_terminated) engines.push_back(node.host.engine);
    if (!node.is_terminated && node.report.largest) ceilings.push_back(*node.report.largest);
    NodeEntry& entry = nodes_[node.id];
    const bool has_moved = entry.node.address != node.address;
    if (entry.remote && (has_moved || node.state == NodeState::lost)) entry.remote->cut();
    if (!entry.remote || has_moved) {
      entry.remote = std::make_shared<rpc::Remote>(std::vector{node.address},
                                                   node::certificate_name(node.id), tls_);
      if (term_) entry.remote->set_term(*term_);
    }
    if (entry.node.heartbeats != node.heartbeats) {
      entry.pending_mib = 0;
      entry.has_failed = false;
    }
    // Notify the reconciler when a drain starts, and again on each heartbeat. Its first attempt may
    // have run before this cache knew of the drain, and a suspend may have failed.
    if (term_ && node.is_draining &&
        (!entry.node.is_draining || entry.node.heartbeats != node.heartbeats))
      newly_drained.push_back(node.id);
    entry.node = std::move(node);
  }
  {
    const std::scoped_lock lock{shared_mutex_};
    system_releases_ = std::move(releases);
    engines_ = std::move(engines);
    ceilings_ = std::move(ceilings);
  }
  last_refresh_done_ = last_refresh_begun_;
  for (const NodeId& id : newly_drained) bus_.send(control::Topic::node, id.str());
}

Task<std::shared_ptr<rpc::Remote>> ClusterFleet::remote_of(Location node) {
  if (!node) throw rpc::unreachable("the sandbox's node has not joined the cluster");
  const auto is_known = [&] {
    return nodes_.contains(*node) && nodes_.at(*node).node.state == NodeState::ready;
  };
  if (!is_known()) co_await refresh();
  if (!is_known()) throw rpc::unreachable("node ", *node, " is lost");
  co_return nodes_.at(*node).remote;
}

Task<json::value> ClusterFleet::call(Location node, rpc::Message message) {
  const std::shared_ptr<rpc::Remote> remote = co_await remote_of(node);
  try {
    co_return co_await remote->call(std::move(message));
  } catch (const Error& error) {
    nodes_.at(node.value()).has_failed |= control::is_outage(error);
    throw;
  }
}

Task<std::unique_ptr<guest_client::GuestCall>> ClusterFleet::call_guest(Location node, SandboxId id,
                                                                        Use use) {
  const std::shared_ptr<rpc::Remote> remote = co_await remote_of(node);
  rpc::Remote::Tunnel tunnel =
      co_await remote->open_tunnel(rpc::Message::of(node::CallGuest{id, static_cast<int>(use)}));
  const auto opened = from_json<node::OpenCall>(tunnel.greeting);
  const auto group = std::make_shared<CallGroup>();
  group->remote_hooks = CallGroup::RemoteHooks{
      [remote, opened, registration = tunnel.registration](bool is_silent) {
        return ask_cut(remote, {opened.number, is_silent});
      },
      [this, remote, opened](bool is_resumable) {
        tasks_.spawn("marking a call", mark_call(remote, {opened.number, is_resumable}));
      }};
  co_return std::make_unique<guest_client::GuestCall>(group, std::move(tunnel.stream),
                                                      opened.silence_limit);
}

std::vector<Location> ClusterFleet::locations() const {
  std::vector<Location> ready;
  for (const auto& [id, entry] : nodes_) {
    if (entry.node.state == NodeState::ready) ready.emplace_back(id);
  }
  return ready;
}

Task<std::vector<Node>> ClusterFleet::nodes() {
  std::vector<Node> ready;
  for (const Location& node : locations()) ready.push_back(nodes_.at(node.value()).node);
  co_return ready;
}

// Returns the nodes that can take the request, the best first.
std::vector<ClusterFleet::NodeEntry*> ClusterFleet::rank_candidates(
    const PlacementRequest& request) {
  constexpr double kUnreachablePenalty = 100;
  std::multimap<double, NodeEntry*, std::greater<>> by_score;
  for (auto& [id, entry] : nodes_) {
    if (!filter_node(request, entry.node))
      by_score.emplace(score_node(request, entry.node, entry.pending_mib) -
                           (entry.has_failed ? kUnreachablePenalty : 0),
                       &entry);
  }
  std::vector<NodeEntry*> candidates;
  candidates.reserve(by_score.size());
  for (const auto& [score, entry] : by_score) candidates.push_back(entry);
  return candidates;
}

Error ClusterFleet::no_capacity_error(const PlacementRequest& request) const {
  constexpr size_t kMaxReasons = 5;
  std::vector<std::string> reasons;
  for (const auto& [id, entry] : nodes_) {
    if (reasons.size() < kMaxReasons && !entry.node.is_terminated &&
        request.required.value_or(id) == id)
      reasons.push_back(
          cat(entry.node.name, ' ', filter_node(request, entry.node).value_or("has changed")));
  }
  return Error(Code::no_capacity, "no node can take it: ",
               reasons.empty() ? "no worker has joined" : join(reasons, "; "))
      .with("reason", "no_node_fits");
}

Task<Node> ClusterFleet::place(PlacementRequest request) {
  // These pointers stay valid across co_await, because entries are never removed from `nodes_`.
  std::vector<NodeEntry*> candidates = rank_candidates(request);
  if (candidates.empty()) {
    co_await refresh();
    candidates = rank_candidates(request);
  }
  // If the required node is lost, throw "unreachable" and not "no capacity". The node's sandboxes
  // are about to be recovered, and the recovery decides what happens to this one.
  if (candidates.empty() && request.required) co_await remote_of(request.required);
  if (candidates.empty()) throw no_capacity_error(request);
  NodeEntry* chosen = candidates[0];
  if (pods_ != nullptr && request.machine) {
    std::vector<std::string> names;
    names.reserve(candidates.size());
    for (const NodeEntry* entry : candidates) names.push_back(entry->node.name);
    const std::string name = co_await pods_->schedule(*request.machine, request.size, names);
    chosen = candidates.at(std::ranges::find(names, name) - names.begin());
  }
  chosen->pending_mib += request.size.memory_mib;
  co_return chosen->node;
}

control::Fleet::Eviction ClusterFleet::eviction_for(const Location& node,
                                                    const SandboxId& id) const {
  if (!node) return Eviction::none;
  if (nodes_.contains(*node) && nodes_.at(*node).node.is_draining) return Eviction::move;
  return pods_ != nullptr && pods_->is_evicted(id) ? Eviction::suspend : Eviction::none;
}

MachineHealth ClusterFleet::health(const Location& node, const SandboxId& id) const {
  if (!node || !nodes_.contains(*node)) return {};
  const auto& unhealthy = nodes_.at(*node).node.report.unhealthy;
  return unhealthy.contains(id.str()) ? unhealthy.at(id.str()) : MachineHealth{};
}

bool ClusterFleet::is_schedulable() const {
  return std::ranges::any_of(nodes_,
                             [](const auto& entry) { return entry.second.node.is_schedulable(); });
}

std::vector<Release> ClusterFleet::system_releases() const {
  const std::scoped_lock lock{shared_mutex_};
  return system_releases_;
}

std::optional<Release> ClusterFleet::system_release(const std::string& name) const {
  const std::scoped_lock lock{shared_mutex_};
  const auto found = std::ranges::find(system_releases_, name, &Release::template_name);
  return found == system_releases_.end() ? std::nullopt : std::optional{*found};
}

std::vector<Size> ClusterFleet::ceilings() const {
  const std::scoped_lock lock{shared_mutex_};
  return ceilings_;
}

Engine ClusterFleet::engine_for(std::optional<Engine> wanted) const {
  const std::scoped_lock lock{shared_mutex_};
  if (engines_.empty() || std::ranges::count(engines_, wanted) > 0)
    return wanted.value_or(Engine::gvisor);
  if (!wanted || falls_back_) return engines_[0];
  throw invalid_field("runtime", quote(name_of(*wanted)),
                      " is not available, since no node runs it: leave the field out, or start a "
                      "worker with --runtime ",
                      name_of(*wanted), ", or the API with --runtime-fallback");
}

}  // namespace space::cluster
