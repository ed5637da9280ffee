#pragma once

#include "control/keyring.hpp"
#include "http/certificates.hpp"
#include "model/egress_profiles.hpp"
#include "store/store.hpp"
#include "worker/gateway_process.hpp"
#include "worker/worker.hpp"

namespace space::control {

struct EgressSettings {
  gateway::Settings gateway;
  EgressProfiles profiles;
  bool profiles_for_all = false;
  std::vector<Destination> exemptions;  // For every policy that intercepts.
};

// Keeps the gateway told what the store says about each sandbox that has a machine here.
class Egress {
 public:
  Egress(store::Store& store, worker::Worker& worker, const Keyring& keyring,
         http::Certificate root, EgressSettings settings);

  // The profiles of a new sandbox, from its header.
  std::optional<std::vector<std::string>> select_profiles(
      bool is_federated, std::optional<std::string_view> header) const;
  // Throws if the sandbox has a profile that is no longer configured.
  void require_profiles(const Sandbox& sandbox) const;
  // Checks that a policy's credentials are the organisation's, and adds the operator's exemptions.
  void admit(store::Records& records, const OrgId& org, std::optional<json::value>& document) const;
  // With its profiles.
  std::optional<NetworkPolicy> policy_of(const Sandbox& sandbox) const;

  // Connects the machines that an earlier server left.
  Task<> start();
  // Replaces a gateway that is lost, and follows the files that hold secrets.
  Task<> run();
  Task<> stop() {
    worker_.use_network({});
    return gateway_.stop();
  }

  // When either returns, what is no longer allowed is being cut.
  Task<> policy_changed(SandboxId id);
  Task<> refresh_all();

  Task<gateway::Report> report(SandboxId id, bool with_log);
  // Gives a guest with no record, such as a build's, the network of this stand-in, until `forget`.
  void welcome(const Sandbox& stand_in) { guests_[stand_in.id] = stand_in; }
  Task<> forget(SandboxId id);

 private:
  Task<> connect(SandboxId id);
  Task<> attach(SandboxId id, bool is_open);
  Task<> disconnect(SandboxId id);
  Task<> let_go(gateway::Verb verb, SandboxId id);

  Task<> keep_gateway();
  Task<> keep_fresh();
  Task<> tell(SandboxId id, std::optional<runtime::WayOut> way);
  Task<gateway::Charter> charter_of(const SandboxId& id, bool& intercepts);
  Task<std::optional<bool>> is_open(const SandboxId& id);
  Task<std::optional<Sandbox>> find(const SandboxId& id);

  store::Store& store_;
  worker::Worker& worker_;
  const Keyring& keyring_;
  http::Certificate root_;  // Its key never leaves this process.
  EgressSettings settings_;
  worker::GatewayProcess gateway_;
  std::map<SandboxId, Sandbox> guests_;
  std::map<SandboxId, std::string>
      told_;  // For each machine, a digest of the charter that the gateway has.
  Semaphore telling_{
      1};  // From reading the store to the gateway's answer, so the newest is told last.
};

}  // namespace space::control
