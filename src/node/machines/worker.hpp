#pragma once

#include "node/capacity/admission.hpp"
#include "node/capacity/node_memory.hpp"
#include "node/machines/machine.hpp"
#include "node/network/netns_pool.hpp"

namespace space::node {

struct Settings {
  fs::path data_dir;
  fs::path system_dir;
  Duration boot_limit = 120s;
  runtime::Throttle throttle;
  Duration agent_limit = 30s;  // How long an agent may be silent. Several heartbeats.
  int64_t output_mib_per_process = 4;
  bool base_snapshots = true;
  Capacity capacity;
  bool detaches_cgroups = false;

  fs::path volumes_dir() const { return data_dir / "volumes"; }
};

// The sandboxes of one node. Calls for one sandbox must not overlap, except `call` and the queries.
// Each can be repeated, also by another server after a crash.
class Worker {
 public:
  // Adopts the machines that still run, and ends any half-made ones. Blocks.
  Worker(const Executor& executor, Settings settings);

  // Called when a machine ends by itself.
  void on_loss(std::function<void(const SandboxId&)> callback) { on_loss_ = std::move(callback); }

  // Whoever gives machines their network. `connect` runs beside each boot, and must succeed.
  struct Network {
    std::string trust_anchor;
    std::function<Task<>(SandboxId)> connect;
    std::function<Task<>(SandboxId)> disconnect;
  };
  void use_network(Network network) { network_ = std::move(network); }
  std::shared_ptr<Machine> machine(const SandboxId& id) const;

  const Settings& settings() const { return settings_; }
  Pins& pins() { return pins_; }
  Admission& admission() { return admission_; }
  const NodeMemory& memory() const { return memory_; }

  // What a machine that booted now would run from. Blocks.
  MachineConfig describe(runtime::Runtime& runtime, const BootRequest& request);
  // A digest of that, and of the node's settings that a machine keeps.
  Task<std::string> fingerprint(runtime::Runtime& runtime, const BootRequest& request);
  // Of the machine that last ran on the sandbox's disk. An older SPACE recorded none.
  Task<std::optional<MachineConfig>> config_of(SandboxId id) const;
  // Boots on a new disk, or restores a snapshot on a copy of its disk. If that fails, nothing is
  // left behind.
  Task<> create(runtime::Runtime& runtime, BootRequest request, std::optional<Duration> limit = {});
  // Stops a machine that was created for a pool from using any CPU.
  Task<> park(runtime::Runtime& runtime, BootRequest request);
  // True if it is shelved, and is as it would be if it were made now.
  Task<bool> is_current_slot(runtime::Runtime& runtime, SandboxId id);
  // Makes the pooled machine of that id the request's. False if there is none that fits and works.
  Task<bool> unpark(runtime::Runtime& runtime, BootRequest request);
  // Boots on the disk that the sandbox has. If that fails, the disk stays.
  Task<> start(runtime::Runtime& runtime, BootRequest request);
  // Gives the sandbox a snapshot's disk, and no machine.
  Task<> unpack(SandboxId id, SnapshotFolder snapshot);

  // Likewise a copy of `file`. A stopped sandbox's can be copied from `disk_of`.
  Task<> give_disk(SandboxId id, fs::path file);
  fs::path disk_of(const SandboxId& id) const { return dir_of(id).disk(); }

  // Pauses a running machine, with its files written out and its calls ended.
  Task<> freeze(runtime::Runtime& runtime, SandboxId id);
  Task<> thaw(runtime::Runtime& runtime, SandboxId id);
  // Of a frozen machine, which stays so.
  Task<Draft> save(runtime::Runtime& runtime, SandboxId id, fs::path folder);
  Task<> limit_cpus(SandboxId id, int64_t count) const;
  // Asks the guest to write its files to disk, and gives up if it does not.
  Task<> flush(SandboxId id);
  // Ends the machine, without the guest's help, and syncs the disk.
  Task<> stop(SandboxId id);
  Task<> destroy(SandboxId id);

  Task<std::unique_ptr<guest_client::GuestCall>> call(SandboxId id);
  Task<Stats> stats(SandboxId id) const;
  MachineHealth health(const SandboxId& id) const;
  bool is_running(const SandboxId& id) const;
  // Why a machine that should be running is not.
  std::string explain_loss(const SandboxId& id);
  // Every sandbox that has anything on this node. Blocks.
  std::set<SandboxId> residents() const;

  const std::map<SandboxId, std::shared_ptr<Machine>>& machines() const { return machines_; }
  const runtime::Cgroup& cgroup() const { return cgroup_; }

  // Lets go of the machines, which keep running. If there are none, nothing of ours stays on the
  // host.
  Task<> detach();

 private:
  SandboxDir dir_of(const SandboxId& id) const;
  Task<> boot_or_undo(runtime::Runtime& runtime, BootRequest request, Duration limit, Task<> undo);
  Task<> boot(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  Task<Admission::Ticket> admit(const runtime::Runtime& runtime, const BootRequest& request);
  Task<Admission::Ticket> reserve_to_save(int64_t mib);
  static Admission::Request admission_request_for(const runtime::Runtime& runtime,
                                                  const BootRequest& request);
  Task<> launch(runtime::Runtime& runtime, const BootRequest& request, Admission::Share memory,
                Duration limit);
  Task<> handshake(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  bool has_spare_for(const BootRequest& request) const;
  void complete(BootRequest& request) const;
  MachineConfig prepare_dir(const SandboxDir& dir, runtime::Runtime& runtime,
                            const BootRequest& request);
  template <class Request>
  Task<protocol::Ok> tell(SandboxId id, Request request, const char* purpose);
  Task<> end_machine(SandboxId id, Task<> meanwhile);
  Task<> watch(SandboxId id, std::shared_ptr<Machine> machine);

  Settings settings_;
  runtime::Cgroup cgroup_;
  Pins pins_;
  NodeMemory memory_;
  Admission admission_;
  std::mutex versions_mutex_;
  std::map<std::string, std::string>
      versions_;  // Of each engine, by its program and that file's time.
  std::map<SandboxId, std::shared_ptr<Machine>> machines_;
  std::function<void(const SandboxId&)> on_loss_;
  Network network_;
  NetnsPool netns_pool_;

  TaskGroup watchers_;
};

}  // namespace space::node
