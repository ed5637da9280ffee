#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/free_space.hpp"
#include "control/nodes/fleet.hpp"
#include "node/api/node_service.hpp"

namespace space::control {

// A fleet of one node, in the server's own process.
class LocalFleet final : public Fleet {
 public:
  // With `falls_back`, the node's engine is used whichever engine a caller asks for. `problems`
  // says why each other engine that was tried does not work on this host.
  LocalFleet(node::NodeService& agent, bool falls_back, std::map<Engine, std::string> problems)
      : node_(agent),
        host_(agent.host()),
        falls_back_(falls_back),
        problems_(std::move(problems)) {}

  Task<json::value> call(Location /*node*/, rpc::Message message) override {
    return node_.calls().call(std::move(message));
  }
  Task<std::unique_ptr<guest_client::GuestCall>> call_guest(Location /*node*/, SandboxId id,
                                                            Use /*use*/) override {
    return node_.core().table.call(std::move(id));
  }
  bool is_node(const Location& /*node*/) const override { return true; }
  Task<std::vector<Node>> nodes() override;
  std::vector<Location> locations() const override { return {Location{}}; }
  Task<Node> place(PlacementRequest placement) override;
  MachineHealth health(const Location& /*node*/, const SandboxId& id) const override {
    return node_.core().table.health(id);
  }
  bool is_schedulable() const override { return !node_.is_leaving(); }
  std::vector<Size> ceilings() const override { return {node_.largest_size()}; }
  void require_disk_space() const override { require_free_space(node_.core().settings.data_dir); }
  std::vector<Release> system_releases() const override {
    return node::system_releases(system_dir());
  }
  std::optional<Release> system_release(const std::string& name) const override {
    return node::find_system_release(system_dir(), name);
  }
  Engine engine_for(std::optional<Engine> wanted) const override;

 private:
  const fs::path& system_dir() const { return node_.core().settings.system_dir; }

  node::NodeService& node_;
  HostProfile host_;
  bool falls_back_;
  std::map<Engine, std::string> problems_;
};

}  // namespace space::control
