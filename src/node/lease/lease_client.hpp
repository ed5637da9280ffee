#pragma once

#include <optional>
#include <set>
#include <vector>

#include "node/api/node_service.hpp"
#include "node/lease/watchdog.hpp"
#include "rpc/remote.hpp"

namespace space::node {

// Joins the cluster of `controllers` with `token`, unless the folder has joined already. Waits for
// as long as none of them answers. With a `cluster_id`, no other will do.
Task<Membership> join_cluster(fs::path data_dir, std::vector<std::string> controllers,
                              std::string token, std::string cluster_id);
bool has_joined(const fs::path& data_dir);

// A node as one of a cluster. It runs its sandboxes and takes calls only while it has a lease,
// which each heartbeat renews. Without one it freezes them and closes their network, and never ends
// one.
class LeaseClient {
 public:
  struct Settings {
    std::string name;
    std::string advertised;  // Empty: the address from which it reaches a controller.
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
  // Tells the controller that the node is going down, so that it places nothing more here.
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
  int64_t term_ = 0;  // The highest of any leader that has called.
  std::set<SandboxId> cut_by_fence_;
  std::string last_problem_;
  Notifier fenced_;
};

}  // namespace space::node
