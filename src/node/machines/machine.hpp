#pragma once

#include <set>

#include "base/guard.hpp"
#include "base/socket.hpp"
#include "guest_client/guest_call.hpp"
#include "model/node.hpp"
#include "node/capacity/memory_loan.hpp"
#include "node/machines/console.hpp"
#include "node/storage/images.hpp"
#include "node/storage/snapshot_folder.hpp"
#include "runtime/runtime.hpp"

namespace space::node {

// How far a machine is started.
enum class MachineRole : uint8_t {
  in_use,
  // These two are made ahead of time, in the background and only with memory to spare.
  pooled,  // It has booted, and is then frozen.
  spare,   // Its engine waits, and its guest has not run.
};

struct BootRequest {
  SandboxId id;
  Size size;
  Image image;
  Environment env;
  std::optional<SnapshotFolder> snapshot;  // To go on from. It brings its own size and image.
  uint64_t output_bytes_per_process = 0;
  std::string trust_anchor;
  std::vector<runtime::Drive> drives;
  OrgId org;              // In whose turn it starts.
  bool is_probe = false;  // Of an engine. No server starts without one, so it skips the queue.
  MachineRole readiness = MachineRole::in_use;
  bool only_inspects = false;  // Its disk is to be seen as it is, so no app starts.
  bool may_preempt = false;    // Idle sandboxes may be suspended to make room for it.
};

struct Stats {
  runtime::Usage usage;    // Of the engine and its guest together.
  int64_t sent_bytes = 0;  // By the guest, over its link.
  int64_t received_bytes = 0;
  std::optional<Size> size;
  int64_t disk_bytes = 0;
};

// An engine with a guest in it. Dropping this lets go of the machine and leaves it running.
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

  // Starts an engine on the site's disk and kit. Blocks. Follow it with `handshake`, then
  // `finish_start`.
  static std::shared_ptr<Machine> launch(const SandboxDir& dir, runtime::Runtime& runtime,
                                         const BootRequest& request, const MachineConfig& origin,
                                         runtime::SandboxNetns link,
                                         const runtime::Throttle& throttle);
  // Waits for the guest to come up, and gives it its identity.
  Task<> handshake(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  // Gives one that was pooled to the request's sandbox. No one has been in it, so its secret stays.
  Task<> reassign(const BootRequest& request, Duration silence_limit);
  // From then on it can be adopted. Blocks.
  void finish_start(const Size& size);
  // The machine that an earlier server left at `dir`, if it still runs. Blocks.
  static std::shared_ptr<Machine> adopt(const SandboxDir& dir);

  // The Hello is queued, and goes out with the request. Waits a little if the machine is held.
  Task<std::unique_ptr<guest_client::GuestCall>> call(Duration silence_limit);
  // No call gets through from then on, unless the cut was for a freeze and `reopen` follows.
  void end_calls(guest_client::CallGroup::Cut why) { group_->cut(why); }
  void reopen();
  Task<> until_brief_calls_end();
  bool has_fragile_calls() const { return !group_->fragile.empty(); }
  bool is_frozen() const { return group_->state == guest_client::CallGroup::Cut::frozen; }
  bool has_open_calls() const { return !group_->sockets.empty(); }
  // When a call to it last ended, or else when it started.
  Time last_used() const { return group_->last_used; }
  // It has booted, and is past the point at which a freeze would fail its start.
  bool has_started() const { return has_started_; }

  MachineHealth health() const { return {group_->unreachable, held_for_, has_disk_errors_}; }
  void note_disk_errors() { has_disk_errors_ = true; }
  // Records that the node has frozen its cgroup for want of room, or has thawed it again.
  void set_held_for(std::optional<Shortage> shortage);
  void require_not_held() const;
  // Ends the open calls as a pause would, once a hold has lasted so long that they would soon take
  // the guest for dead.
  void interrupt_calls_if_held_long(Duration silence_limit);
  Stats stats() const;  // Blocks.

  MachineRole readiness() const { return role_; }
  void set_role(MachineRole readiness) { role_ = readiness; }
  // Whether it is a spare that was launched just as this would have it.
  bool is_spare_for(const BootRequest& request) const;
  // Its part of the node's memory, which goes back with it.
  void keep_memory_share(SharedGuard memory) { memory_ = std::move(memory); }

  MemoryLoan& memory_loan() { return memory_loan_; }
  const runtime::SandboxNetns& link() const { return netns_; }
  const std::string& secret() const { return secret_; }

  pid_t pid() const { return process_.pid(); }
  bool has_ended() const { return process_.has_ended(); }
  // Follows the console until the engine ends, then ends the open calls.
  Task<> run();
  // Waits for an engine that has been killed, so that it leaves no zombie.
  Task<> collect();
  // How the engine ended, and its last words.
  std::string describe_exit();

 private:
  Task<> handshake_after_boot(runtime::Runtime& runtime, const BootRequest& request);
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
  std::string launch_key_;
  SharedGuard memory_;
  MemoryLoan memory_loan_;
};

}  // namespace space::node
