#pragma once

#include <deque>

#include "node/network/gateway_process.hpp"

namespace space::node {

// The processes of the egress gateway, and which of them serves each sandbox. The first serves all
// that have never had a policy, since it has only to refuse them.
class Gateways {
 public:
  explicit Gateways(gateway::Settings settings);

  GatewayProcess& of(const SandboxId& id);
  std::deque<GatewayProcess>& all() { return processes_; }

  // Counts a sandbox with a policy as running. The first time, this gives it to the process that
  // has the fewest, and returns true. It then stays there, with its counters.
  bool place(const SandboxId& id);
  void note_stopped(const SandboxId& id);
  void forget(const SandboxId& id) { homes_.erase(id); }

  Task<gateway::Report> tally();

 private:
  struct Home {
    size_t process = 0;
    bool is_running = true;
  };

  std::deque<GatewayProcess> processes_;
  std::map<SandboxId, Home> homes_;
};

}  // namespace space::node
