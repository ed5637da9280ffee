#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "node/api/messages.hpp"
#include "node/storage/snapshots.hpp"
#include "rpc/server.hpp"

namespace space::node {

// The calls that look into guests, and the tunnels by which other hosts reach their agents.
class GuestService {
 public:
  GuestService(MachineTable& table, runtime::Runtime& runtime, Snapshots& snapshots)
      : table_(table), runtime_(runtime), snapshots_(snapshots) {}

  void add_calls(rpc::Table& table);
  Task<> tunnel(const rpc::Incoming& incoming);

 private:
  struct Tunnel {
    SandboxId id;
    std::shared_ptr<guest_client::CallGroup> group;
    guest_client::GuestCall* call = nullptr;  // While it is open.
    Use use = Use::inspection;
  };

  Task<Status> serve(Inspect request);
  Task<Stats> serve(Measure request);
  Task<ActivityTimes> serve(AskUses request);
  Task<Comparison> serve(CompareFiles request);
  Task<> serve(MarkCall request);
  Task<guest_client::CallGroup::Cut> serve(AskCut request);
  Task<Time> last_command(const SandboxId& id);
  Task<bool> is_computing(const SandboxId& id);
  void close(int64_t number);

  MachineTable& table_;
  runtime::Runtime& runtime_;
  Snapshots& snapshots_;
  Semaphore comparisons_{2};  // Each may hold the names of 400,000 files twice.
  // Numbered from the time, so that a call of an earlier server is not taken for one of ours.
  int64_t last_number_ = now().time_since_epoch().count();
  std::map<int64_t, Tunnel> tunnels_;
  std::deque<std::pair<Time, int64_t>> closed_;  // Kept a while, for whoever asks why.
};

}  // namespace space::node
