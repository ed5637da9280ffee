#pragma once

#include <set>

#include "base/guard.hpp"
#include "base/socket.hpp"
#include "guest_client/guest_call.hpp"
#include "model/node.hpp"
#include "node/capacity/memory_loan.hpp"
#include "node/machines/console.hpp"
#include "node/storage/artifact_store.hpp"
#include "node/storage/snapshot_folder.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// Whether a machine serves a sandbox, or has been prepared for a future one.
enum class MachineRole : uint8_t {
  in_use,
  // Pooled and spare machines are made in the background, and only when memory is plentiful.
  pooled,  // The guest has booted, and is then frozen.
  // Only in a request. It is like `pooled`, but is refused if the template's apps would have to
  // start in a cold boot, where they should get their sandbox's variables and network.
  spare,
};

// Everything that is needed to start one machine.
struct BootRequest {
  SandboxId id;
  Size size;
  Image image;
  Environment env;
  // The snapshot to restore, if any. Its size and image replace `size` and `image`.
  std::optional<SnapshotFolder> snapshot;
  int64_t process_limit = 0;
  uint64_t output_bytes_per_process = 0;
  std::string trust_anchor;
  std::vector<runtime::Drive> drives;
  OrgId org;  // Organisations take turns in the admission queue.
  // The boot tests an engine. The server cannot start without that, so it skips the admission
  // queue.
  bool is_probe = false;
  MachineRole readiness = MachineRole::in_use;
  bool only_inspects = false;    // The guest boots only to read its disk, so no app is started.
  bool may_preempt = false;      // Idle sandboxes may be suspended to make room for it.
  bool requires_docker = false;  // The start fails if the image's Docker daemon does.
  std::optional<SandboxId> named_as;  // The sandbox whose host name it takes, if not its own.
};

// The resources that a running machine uses.
struct Stats {
  runtime::Usage usage;    // Covers the engine and its guest together.
  int64_t sent_bytes = 0;  // Network traffic, from the guest's point of view.
  int64_t received_bytes = 0;
  std::optional<Size> size;
  int64_t disk_bytes = 0;
  int64_t process_limit = 0;
};

// A running engine process and the guest in it. Destroying this object leaves the process running,
// so that a later server can adopt it.
class Machine {
 public:
  Machine(SandboxDir dir, runtime::SandboxNetns link, Console console, pid_t pid,
          std::string secret, int64_t usual_memory_limit)
      : dir_(std::move(dir)),
        netns_(std::move(link)),
        console_(std::move(console)),
        process_(pid),
        secret_(std::move(secret)),
        memory_loan_(dir_.cgroup, usual_memory_limit) {}

  // Starts an engine on the disk in `dir`. Call `handshake` next, and then
  // `finish_start`. Blocks.
  static std::shared_ptr<Machine> launch(const SandboxDir& dir, runtime::Runtime& runtime,
                                         const BootRequest& request, const MachineConfig& origin,
                                         const Artifacts& artifacts, runtime::SandboxNetns link,
                                         const runtime::Throttle& throttle);
  // Waits for the guest's agent, and sends it the sandbox's identity: its secret, host name,
  // environment and so on.
  Task<> handshake(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  // Sends a pooled machine the identity of the sandbox that takes it over. The agent's secret is
  // kept, because no user has had access to the guest.
  Task<> reassign(const BootRequest& request, Duration silence_limit);
  // Applies the CPU limit, and writes the record with which a later server adopts the machine.
  // Blocks.
  void finish_start(const Size& size);
  // Returns the machine that an earlier server left running in `dir`, or null if there is none that
  // can be adopted. Blocks.
  static std::shared_ptr<Machine> adopt(const SandboxDir& dir);

  // Begins a call to the guest's agent. If the machine is held (see `set_held_for`), waits
  // briefly, and throws if the hold has not ended by then.
  Task<std::unique_ptr<guest_client::GuestCall>> call(Duration silence_limit);
  // Closes all calls to the agent, and refuses new ones. If the reason was a freeze, `reopen`
  // allows calls again.
  void end_calls(guest_client::CallGroup::Cut why) { group_->cut(why); }
  void reopen();
  Task<> until_brief_calls_end();
  bool has_fragile_calls() const { return !group_->fragile.empty(); }
  // Returns true if the calls were closed for a pause, a snapshot or a lost lease.
  bool is_frozen() const { return group_->state == guest_client::CallGroup::Cut::frozen; }
  bool has_open_calls() const { return !group_->sockets.empty(); }
  // Returns when the last call to the agent ended. Before any call, returns when the machine was
  // started, adopted or last thawed.
  Time last_used() const { return group_->last_used; }
  // Returns true once the handshake has succeeded, so that a freeze can no longer fail the start.
  bool has_started() const { return has_started_; }

  MachineHealth health() const { return {group_->unreachable, held_for_, has_disk_errors_}; }
  void note_disk_errors() { has_disk_errors_ = true; }
  // Records that the node is holding the machine, which means that it has frozen the machine's
  // cgroup because of `shortage`. nullopt records that the hold has ended.
  void set_held_for(std::optional<Shortage> shortage);
  void require_not_held() const;
  // Closes the open calls as a pause would, if the machine has been held for so long that they
  // would soon time out and report the guest as unreachable.
  void interrupt_calls_if_held_long(Duration silence_limit);
  Stats stats() const;  // Blocks.

  MachineRole role() const { return role_; }
  void set_role(MachineRole readiness) { role_ = readiness; }
  // Keeps the machine's reservation of node memory, which is released when this object is
  // destroyed.
  void keep_memory_share(SharedGuard memory) { memory_ = std::move(memory); }

  // The containers that were restarted after the machine's latest restore or thaw.
  std::vector<RestartedContainer> restarted_containers;

  MemoryLoan& memory_loan() { return memory_loan_; }
  const runtime::SandboxNetns& link() const { return netns_; }
  const std::string& secret() const { return secret_; }

  pid_t pid() const { return process_.pid(); }
  bool has_ended() const { return process_.has_ended(); }
  // Reads the console until the engine exits or the guest halts, and then closes the open calls.
  Task<> run();
  // Waits for a killed engine to exit, and reaps it so that it leaves no zombie.
  Task<> collect();
  // Returns a message that says how the engine ended, with the last output of its console.
  std::string describe_exit();

 private:
  Task<> handshake_after_boot(const BootRequest& request);
  Task<> handshake_after_restore(runtime::Runtime& runtime, const BootRequest& request);
  Task<std::unique_ptr<guest_client::GuestCall>> call_until_answered();
  Task<> send_identity(protocol::Channel& channel, const BootRequest& request);
  Error restore_failure(const runtime::Runtime& runtime, Duration limit);
  std::string console_note();

  SandboxDir dir_;
  runtime::SandboxNetns netns_;
  Console console_;
  runtime::EngineProcess process_;
  std::string secret_;
  std::optional<Listener> agent_listener_;
  std::shared_ptr<guest_client::CallGroup> group_ = std::make_shared<guest_client::CallGroup>();
  bool halted_ = false;
  bool has_panicked_ = false;  // Set by `describe_exit`.
  bool has_started_ = false;
  bool has_disk_errors_ = false;
  std::optional<Shortage> held_for_;
  Time held_since_;
  Notifier hold_changed_;
  std::string exit_description_;
  MachineRole role_ = MachineRole::in_use;
  SharedGuard memory_;
  MemoryLoan memory_loan_;
};

}  // namespace space::node
