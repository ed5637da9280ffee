#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "model/idle_policy.hpp"
#include "node/api/messages.hpp"

namespace space::control {

// The nodes that run sandboxes: the server's own, or a cluster's.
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

  // In a cluster, an empty location is no node at all.
  virtual bool is_node(const Location& node) const = 0;
  // Those that are not lost, with their latest reports.
  virtual Task<std::vector<Node>> nodes() = 0;
  // The same nodes, without the work of their reports.
  virtual std::vector<Location> locations() const = 0;
  // Reads the nodes' records now, instead of in a moment.
  virtual Task<> refresh() { co_return; }
  // Throws Code::no_capacity, with each node's reason, if none fits.
  virtual Task<Node> place(PlacementRequest placement) = 0;

  enum class Notice : uint8_t {
    none,
    move,     // It should go on elsewhere.
    suspend,  // It has lost its place, and gets another when it is woken.
  };
  virtual Notice notice_for(const Location& /*node*/, const SandboxId& /*id*/) const {
    return Notice::none;
  }
  virtual MachineHealth health(const Location& node, const SandboxId& id) const = 0;
  // False while every node is going down, cordoned or lost.
  virtual bool takes_work() const = 0;

  // These may be called from any thread, and may block.
  virtual std::vector<Release> system_releases() const = 0;
  virtual std::optional<Release> system_release(const std::string& name) const = 0;
  // Throws if no node has the disk space for new work. A cluster finds that out as it places.
  virtual void require_disk_space() const {}
  // That a sandbox will run on. Throws, naming the fix, if the one that it asks for is not there.
  virtual Engine engine_for(std::optional<Engine> wanted) const = 0;

  // Has every node collect that kind of garbage, and with `in_archive_too`, one of them in the blob
  // store. False if it should be tried again soon.
  Task<bool> collect(node::Garbage kind, bool in_archive_too);
  // Does `work` for all nodes at once, and then throws the first error, if there was one.
  Task<> for_each_node(std::function<Task<>(Location)> work);
};

}  // namespace space::control
