#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/idle_policy.hpp"
#include "node/api/messages.hpp"

namespace space::control {

// The control plane's interface to the nodes that run sandboxes. LocalFleet implements it for a
// single server, and ClusterFleet for a cluster.
class Fleet {
 public:
  virtual ~Fleet() = default;

  template <class Request>
  Task<typename Request::Reply> ask(const Location& node, const Request& request) {
    return rpc::read_reply<typename Request::Reply>(call(node, rpc::Message::of(request)));
  }
  virtual Task<json::value> call(Location node, rpc::Message message) = 0;
  virtual Task<std::unique_ptr<guest_client::GuestCall>> call_guest(Location node, SandboxId id,
                                                                    Use use) = 0;

  // Whether `node` names a node. The empty location is a single server's own node, but in a cluster
  // it means "not placed".
  virtual bool is_node(const Location& node) const = 0;
  // Returns the nodes that are not lost, with their latest reports.
  virtual Task<std::vector<Node>> nodes() = 0;
  // Returns the same nodes as `nodes`, without the cost of gathering their reports.
  virtual std::vector<Location> locations() const = 0;
  // Reloads the nodes' records from the store now, instead of at the next regular reload.
  virtual Task<> refresh() { co_return; }
  // Chooses the best node for a machine or a build. If none fits, a cluster throws
  // Code::no_capacity with the reasons of up to five nodes, or reports an outage if the required
  // node is lost. A single server checks only the engine.
  virtual Task<Node> place(PlacementRequest placement) = 0;

  // Whether a machine has to leave its node.
  enum class Eviction : uint8_t {
    none,
    move,     // The node is being drained, so the sandbox should continue on another.
    suspend,  // The sandbox's pod was evicted. It gets a new one when it is woken.
  };
  virtual Eviction eviction_for(const Location& /*node*/, const SandboxId& /*id*/) const {
    return Eviction::none;
  }
  virtual MachineHealth health(const Location& node, const SandboxId& id) const = 0;
  // Returns false while every node is shutting down, cordoned or lost.
  virtual bool is_schedulable() const = 0;

  // The next five functions may be called from any thread, and may block.
  virtual std::vector<Release> system_releases() const = 0;
  virtual std::optional<Release> system_release(const std::string& name) const = 0;
  // Returns the largest sandbox that each node takes, for `require_fit`.
  virtual std::vector<Size> ceilings() const { return {}; }
  // Throws if there is no disk space for new work. A cluster does not check here, but in `place`.
  virtual void require_disk_space() const {}
  // Returns the engine to record for a new sandbox. Unless that is `wanted`, a cluster may still
  // place the sandbox on a node with another engine. Throws an error that names the fix if `wanted`
  // is not available and the server has no --runtime-fallback.
  virtual Engine engine_for(std::optional<Engine> wanted) const = 0;

  // Has every node collect its garbage. With `in_remote_too`, one of them also collects it in the
  // blob store. Returns false if the collection should be repeated soon.
  Task<bool> collect(bool in_remote_too);
  // Runs `work` for all nodes concurrently. When all have finished, throws the first error, if any.
  Task<> for_each_node(std::function<Task<>(Location)> work);
};

}  // namespace space::control
