#pragma once

#include <map>

#include "node/api/callbacks.hpp"
#include "node/machines/node_core.hpp"
#include "node/network/cache_folder.hpp"
#include "node/network/egress_files.hpp"
#include "node/network/gateways.hpp"
#include "node/network/guest_trust.hpp"
#include "node/storage/in_use.hpp"
#include "node/storage/recording_files.hpp"

namespace space::node {

// Fetches the network rules of each of this node's machines from the control plane, and keeps the
// egress gateway up to date with them.
class NetworkService {
 public:
  NetworkService(NodeCore& core, rpc::Peer& control_plane, RecordingFiles& recordings,
                 const gateway::Settings& settings);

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
  Task<gateway::Report> tally() { return gateways_.tally(); }
  // Seals a part of a recording, also if a sandbox is still writing it.
  Task<> seal(RecordingPartId part);
  // Tells a running guest if its TLS is now intercepted, or no longer is.
  Task<> update_trust(SandboxId id);
  // Sets the network policy for a build's guest, which has no record in the database. The policy
  // applies until `forget` is called.
  void register_build_guest(const SandboxId& id, BuildNetwork network) {
    build_guests_[id] = std::move(network);
  }
  // Drops what this service and the gateway keep about a machine, including its egress log.
  Task<> forget(SandboxId id);
  GuestTrust& trust() { return trust_; }

 private:
  // The state of one machine's network, as last sent to the gateway.
  struct SentRules {
    // The digest of the rules that the gateway has. Empty if the machine is not attached.
    std::string digest;
    // The guest's TCP connections are being redirected to the gateway.
    bool is_steered = false;
    bool follows_files = false;
    bool intercepts = false;
    bool guest_knows_interception = false;
    std::shared_ptr<RecordingFiles::Journal> journal;
    std::shared_ptr<const RecordingFiles::Joined> replay;
  };

  // `attach` gives the gateway new listening sockets for the machine, along with the rules. `amend`
  // only updates the rules of a machine that is attached already. `rotate` is an amendment that
  // also begins a new part of the machine's recording.
  enum class Update : uint8_t { attach, amend, rotate };

  Task<> connect(SandboxId id);
  Task<> disconnect(SandboxId id);
  Task<> send_rules(SandboxId id, Update update);
  Task<> apply(SandboxId id, Rules rules, Update update);
  Task<> choose_recording(const SandboxId& id, const Rules& rules, Update update, SentRules& next);
  gateway::Attachments open_files(const SandboxId& id, const Rules& rules, const SentRules& next,
                                  const Machine* to_attach) const;
  static Task<> release(GatewayProcess& process, gateway::Verb verb, SandboxId id);
  Task<> seal_when_free(std::shared_ptr<RecordingFiles::Journal> journal);
  Task<> reconnect_after_loss(size_t first_process);
  Task<> keep_attached(GatewayProcess& process);
  std::set<SandboxId> connected() const;
  Task<> refresh_periodically();
  Task<> tidy_periodically();

  MachineTable& table_;
  rpc::Peer& control_plane_;
  RecordingFiles& recordings_;
  Gateways gateways_;
  EgressFiles files_;
  CacheFolder cache_;
  GuestTrust trust_;
  std::map<SandboxId, BuildNetwork> build_guests_;
  std::map<SandboxId, SentRules> sent_;
  // One lock for each machine, held from fetching its rules until the gateway has answered, so that
  // older rules never overwrite newer ones.
  InUse<SandboxId> send_locks_;
};

}  // namespace space::node
