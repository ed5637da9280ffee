#pragma once

#include <optional>
#include <set>
#include <vector>

#include "node/api/node_service.hpp"
#include "node/lease/watchdog.hpp"
#include "rpc/remote.hpp"

namespace space::node {

// Joins the cluster of `controllers` with `token`, unless the data folder has joined already, and
// returns the node's identity. Retries for as long as no controller answers. If `cluster_id` is not
// empty, any other cluster is refused.
Task<Membership> join_cluster(fs::path data_dir, std::vector<std::string> controllers,
                              std::string token, std::string cluster_id);
bool has_joined(const fs::path& data_dir);

// Makes a node a member of a cluster. The node runs its sandboxes and serves requests only while it
// has a lease, which each heartbeat renews. Without a lease it fences itself: it freezes its
// sandboxes and disconnects their network, since the control plane may restart them elsewhere.
// Losing the lease kills no sandbox by itself. The reply that grants the next lease names those to
// destroy or stop.
class LeaseClient {
 public:
  struct Settings {
    std::string name;
    // The address at which other hosts reach this node. If empty, it is the listener's address, or
    // for a wildcard listener the local address of the connection to a controller.
    std::string advertised;
  };

  LeaseClient(NodeService& node_service, rpc::Remote& controllers, Listener& listener,
              const http::PrivateTls& tls, Settings settings)
      : node_(node_service),
        controllers_(controllers),
        listener_(listener),
        tls_(tls),
        settings_(std::move(settings)),
        watchdog_(node_service.watchdog()) {}

  Task<> run();
  // Tells the controller that the node is shutting down, so that it places no more sandboxes here,
  // and then suspends all sandboxes.
  Task<SuspendReport> suspend_all();

 private:
  bool has_lease() const { return is_working_ && Watchdog::clock() < lease_end_; }
  Task<> handle(const rpc::Incoming& incoming);
  Task<json::value> while_allowed(Task<json::value> work, std::optional<int64_t> term);
  Task<> until_fenced(std::optional<int64_t> term);
  Task<> maintain_lease();
  Task<HeartbeatReply> send_heartbeat(std::optional<std::vector<Resident>> residents);
  Task<> renew_periodically();
  Task<> until_lease_ends();
  Task<> run_until_lease_lost();
  Task<> resume(HeartbeatReply reply);
  Task<> fence();

  NodeService& node_;
  rpc::Remote& controllers_;
  Listener& listener_;
  const http::PrivateTls& tls_;
  Settings settings_;
  const Watchdog& watchdog_;
  bool has_started_ = false;
  bool is_working_ = false;
  Duration lease_{};
  Duration lease_end_{};
  // The highest leadership term seen in a request. Requests from older terms are refused.
  int64_t term_ = 0;
  std::set<SandboxId> cut_by_fence_;
  std::string last_problem_;
  Notifier fenced_;
};

}  // namespace space::node
