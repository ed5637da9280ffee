#pragma once

#include <set>

#include "control/nodes/fleet.hpp"
#include "control/sandboxes/command_record.hpp"
#include "store/store.hpp"

namespace space::control {

// The history of each sandbox's commands and terminals.
//
// No command waits for it. What the data plane observes is queued, and written behind the command's
// back. The end of a command that no client reads is learnt by asking its guest: before the guest
// goes out of reach, before it would forget, and whenever someone reads the history.
class CommandHistory {
 public:
  CommandHistory(store::Store& store, Fleet& fleet, const SecretSealer& sealer)
      : store_(store), fleet_(fleet), sealer_(sealer) {}

  void note(CommandObservation observation);
  // Records how a sandbox's running commands stand. It gives up soon, and does not throw, if the
  // guest does not answer.
  Task<> catch_up(SandboxId sandbox);

  // Returns the commands whose number is lower than `before`, newest first.
  Task<std::vector<CommandRecord>> list(OrgId org, SandboxId sandbox, int64_t before, size_t limit);
  Task<std::optional<CommandRecord>> find(OrgId org, SandboxId sandbox, std::string process_id);

  // These two run until cancelled. Every server that notes anything must `run`, and one server of
  // an installation must `follow`.
  Task<> run();
  Task<> follow();
  Task<> flush();

 private:
  Task<> write_behind();
  Task<> relieve_crowded();
  Task<> ask_guest(SandboxId id);
  Task<> prepare_to_read(OrgId org, SandboxId sandbox);

  store::Store& store_;
  Fleet& fleet_;
  const SecretSealer& sealer_;
  std::vector<CommandObservation> queue_;
  bool has_queued_start_ = false;
  // The sandboxes that have started so many commands that their guests may soon forget older ones.
  std::set<SandboxId> crowded_;
  Notifier changed_;
  Semaphore flushing_{1};
};

}  // namespace space::control
