#pragma once

#include <map>

#include "node/api/callbacks.hpp"
#include "node/machines/machine_table.hpp"
#include "node/network/gateway_process.hpp"
#include "node/storage/in_use.hpp"

namespace space::node {

// Keeps the gateway told what the control plane says about each machine of this node.
class NetworkService {
 public:
  NetworkService(MachineTable& table, rpc::Peer& control_plane, gateway::Settings settings)
      : table_(table), control_plane_(control_plane), gateway_(std::move(settings)) {}

  // Machines get a network as they boot from now on.
  void use(std::string trust_anchor);
  // Replaces a gateway that is lost, and follows the files that hold secrets.
  Task<> run();
  Task<> stop();

  Task<> connect_all();
  Task<> disconnect_all();
  // When either returns, what is no longer allowed is being cut.
  Task<> refresh(SandboxId id);
  Task<> refresh_all();

  Task<gateway::Report> report(SandboxId id, bool with_log);
  Task<gateway::Report> tally() { return gateway_.ask({.verb = gateway::Verb::tally}); }
  // Gives a build's guest, which has no record, that network until `forget`.
  void register_build_guest(const SandboxId& id, BuildNetwork network) {
    build_guests_[id] = std::move(network);
  }
  Task<> forget(SandboxId id);

 private:
  // What has been done for one machine.
  struct SentRules {
    std::string digest;  // Of the charter that the gateway has. Empty if it is not attached.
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
  // Held from asking for a machine's rules to the gateway's answer, so the newest are told last.
  InUse<SandboxId> send_locks_;
};

}  // namespace space::node
