#pragma once

#include <map>

#include "node/api/callbacks.hpp"
#include "node/machines/machine_table.hpp"
#include "node/network/gateway_process.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// Fetches the network rules of each of this node's machines from the control plane, and keeps the
// egress gateway up to date with them.
class NetworkService {
 public:
  NetworkService(MachineTable& table, rpc::Peer& control_plane, gateway::Settings settings)
      : table_(table), control_plane_(control_plane), gateway_(std::move(settings)) {}

  // Installs the hooks that connect each machine to the gateway as it boots.
  void use(std::string trust_anchor);
  // The background loop. It restarts a gateway that has died, and periodically refreshes the rules,
  // for example to pick up secrets whose files have changed.
  Task<> run();
  Task<> stop();

  Task<> connect_all();
  Task<> disconnect_all();
  // These fetch the rules again, and send them to the gateway. By the time they return, the gateway
  // is closing the connections that are no longer allowed.
  Task<> refresh(SandboxId id);
  Task<> refresh_all();

  Task<gateway::Report> report(SandboxId id, bool with_log);
  Task<gateway::Report> tally() { return gateway_.ask({.verb = gateway::Verb::tally}); }
  // Sets the network policy for a build's guest, which has no record in the database. The policy
  // applies until `forget` is called.
  void register_build_guest(const SandboxId& id, BuildNetwork network) {
    build_guests_[id] = std::move(network);
  }
  // Drops what this service and the gateway keep about a machine, including its egress log.
  Task<> forget(SandboxId id);

 private:
  // The state of one machine's network, as last sent to the gateway.
  struct SentRules {
    // The digest of the rules that the gateway has. Empty if the machine is not attached.
    std::string digest;
    // The guest's TCP connections are being redirected to the gateway.
    bool is_steered = false;
    bool follows_files = false;
  };

  // `attach` gives the gateway new listening sockets for the machine, along with the rules. `amend`
  // only updates the rules of a machine that is attached already.
  enum class Update : uint8_t { attach, amend };

  Task<> connect(SandboxId id);
  Task<> disconnect(SandboxId id);
  Task<> send_rules(SandboxId id, Update update);
  Task<> apply(SandboxId id, Rules rules, Update update);
  Task<> release(gateway::Verb verb, SandboxId id);
  Task<> reconnect_after_gateway_loss();
  Task<> refresh_periodically();

  MachineTable& table_;
  rpc::Peer& control_plane_;
  GatewayProcess gateway_;
  std::map<SandboxId, BuildNetwork> build_guests_;
  std::map<SandboxId, SentRules> sent_;
  // One lock for each machine, held from fetching its rules until the gateway has answered, so that
  // older rules never overwrite newer ones.
  InUse<SandboxId> send_locks_;
};

}  // namespace space::node
