#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "node/api/messages.hpp"
#include "node/machines/machine_table.hpp"
#include "rpc/server.hpp"

namespace space::node {

// Serves the RPC requests that inspect guests, and the tunnels through which other hosts reach the
// guests' agents.
class GuestService {
 public:
  explicit GuestService(MachineTable& table) : table_(table) {}

  void add_calls(rpc::Table& table);
  // Serves a CallGuest request: relays bytes between the caller and the agent until both finish.
  Task<> tunnel(const rpc::Incoming& incoming);

 private:
  struct Tunnel {
    SandboxId id;
    std::shared_ptr<guest_client::CallGroup> group;
    guest_client::GuestCall* call = nullptr;  // Null once the tunnel has closed.
    Use use = Use::inspection;
  };

  Task<Status> serve(Inspect request);
  Task<Stats> serve(Measure request);
  Task<ActivityTimes> serve(AskUses request);
  Task<> serve(MarkCall request);
  Task<guest_client::CallGroup::Cut> serve(AskCut request);
  Task<Time> last_command(const SandboxId& id);
  Task<bool> is_computing(const SandboxId& id);
  void close(int64_t number);

  MachineTable& table_;
  // Tunnel numbers start from the current time, so that they differ from an earlier server's.
  int64_t last_number_ = now().time_since_epoch().count();
  std::map<int64_t, Tunnel> tunnels_;
  // The closing time and number of recently closed tunnels. They stay in `tunnels_` for at least a
  // minute, so that AskCut can still say why they closed.
  std::deque<std::pair<Time, int64_t>> closed_;
};

}  // namespace space::node
