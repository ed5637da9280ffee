#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "cluster/pods.hpp"
#include "control/bus.hpp"
#include "control/nodes/fleet.hpp"
#include "rpc/remote.hpp"
#include "store/store.hpp"

namespace space::cluster {

// The Fleet of a multi-node cluster. It places sandboxes on worker nodes and sends calls to them,
// using a cache of the node records in the store, which may be slightly stale.
class ClusterFleet final : public control::Fleet {
 public:
  ClusterFleet(const Executor& executor, store::Store& store, control::Bus& bus,
               std::shared_ptr<const http::PrivateTls> tls, bool falls_back)
      : store_(store), bus_(bus), tls_(std::move(tls)), falls_back_(falls_back), tasks_(executor) {}

  // Called on the elected leader. Calls to nodes then carry `term`, so that nodes can refuse a
  // former leader. If `pods` is not null, the Kubernetes scheduler makes the final choice of node.
  void lead(int64_t term, PlaceholderPods* pods) {
    term_ = term;
    pods_ = pods;
  }
  // Keeps the cache of node records up to date, until cancelled.
  Task<> run();

  Task<json::value> call(Location node, rpc::Message message) override;
  Task<std::unique_ptr<guest_client::GuestCall>> call_guest(Location node, SandboxId id,
                                                            Use use) override;
  bool is_node(const Location& node) const override { return node.has_value(); }
  Task<std::vector<Node>> nodes() override;
  std::vector<Location> locations() const override;
  Task<> refresh() override;
  Task<Node> place(PlacementRequest request) override;
  Eviction eviction_for(const Location& node, const SandboxId& id) const override;
  MachineHealth health(const Location& node, const SandboxId& id) const override;
  bool is_schedulable() const override;
  std::vector<Release> system_releases() const override;
  std::optional<Release> system_release(const std::string& name) const override;
  std::vector<Size> ceilings() const override;
  Engine engine_for(std::optional<Engine> wanted) const override;

 private:
  struct NodeEntry {
    Node node;
    std::shared_ptr<rpc::Remote> remote;
    // The memory placed on the node, and whether a call to it has met an outage, since its last
    // heartbeat.
    int64_t pending_mib = 0;
    bool has_failed = false;
  };

  Task<> refresh_periodically();
  Task<std::shared_ptr<rpc::Remote>> remote_of(Location node);

  std::vector<NodeEntry*> rank_candidates(const PlacementRequest& request);
  Error no_capacity_error(const PlacementRequest& request) const;

  store::Store& store_;
  control::Bus& bus_;
  std::shared_ptr<const http::PrivateTls> tls_;
  bool falls_back_;
  std::optional<int64_t> term_;
  PlaceholderPods* pods_ = nullptr;
  std::map<NodeId, NodeEntry> nodes_;
  // Guards the next three members, which other threads read.
  mutable std::mutex shared_mutex_;
  std::vector<Release> system_releases_;
  std::vector<Engine> engines_;
  std::vector<Size> ceilings_;
  Semaphore refreshing_{1};
  // Refreshes are numbered as they begin.
  uint64_t last_refresh_begun_ = 0;
  uint64_t last_refresh_done_ = 0;
  TaskGroup tasks_;
};

}  // namespace space::cluster
