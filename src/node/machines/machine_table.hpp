#pragma once

#include "node/machines/machine.hpp"
#include "node/machines/settings.hpp"

namespace space::node {

// The callbacks that connect a machine to the egress gateway, and disconnect it.
struct NetworkHooks {
  std::string trust_anchor;  // The root certificate that guests are told to trust.
  // Runs concurrently with each boot. If it fails, the boot fails.
  std::function<Task<>(SandboxId)> connect;
  std::function<Task<>(SandboxId)> disconnect;
  // Runs when the guest is up and has been connected.
  std::function<Task<>(SandboxId)> update_trust;
};

// The machines that run on this node, by sandbox id. The table adopts the machines of an earlier
// server, looks machines up, notices when one exits, and ends them.
class MachineTable {
 public:
  // Adopts the machines that are still running, and kills any that cannot be adopted, such as one
  // that had not finished starting. Each adopted machine's memory is recorded in `admission`, which
  // must outlive the table. Blocks.
  MachineTable(const Executor& executor, const Settings& settings, runtime::Cgroup cgroup,
               Admission& admission);

  const Settings& settings() const { return settings_; }
  // The parent of every sandbox's cgroup.
  const runtime::Cgroup& cgroup() const { return cgroup_; }
  const NetworkHooks& network() const { return network_; }
  void use_network(NetworkHooks network) { network_ = std::move(network); }

  SandboxDir dir_of(const SandboxId& id) const;
  fs::path disk_of(const SandboxId& id) const { return dir_of(id).disk(); }
  // Returns the configuration of the machine that last ran on the sandbox's disk. Throws if the
  // file that records it is missing or damaged.
  Task<MachineConfig> config_of(SandboxId id) const;
  // Returns every sandbox that has a folder or a cgroup on this node, running or not. Blocks.
  std::set<SandboxId> residents() const;

  // Lists a machine whose engine has just been launched.
  void add(const SandboxId& id, std::shared_ptr<Machine> machine) {
    machines_[id] = std::move(machine);
  }
  // Starts a background task that reads a booted machine's console and reports its exit.
  void start_watching(const SandboxId& id, std::shared_ptr<Machine> machine);
  // Sets the callback for a watched machine that exits by itself. It may also be called for one
  // that `stop` or `destroy` is killing.
  void on_loss(std::function<void(const SandboxId&)> callback) { on_loss_ = std::move(callback); }

  const std::map<SandboxId, std::shared_ptr<Machine>>& machines() const { return machines_; }
  // Throws Code::unavailable if the sandbox has no machine.
  std::shared_ptr<Machine> machine(const SandboxId& id) const;
  bool is_running(const SandboxId& id) const;
  MachineHealth health(const SandboxId& id) const;
  // Returns a message that says why a machine which should be running is not.
  std::string explain_loss(const SandboxId& id);
  Task<Stats> stats(SandboxId id) const;
  // Opens a connection to the agent in the sandbox's guest.
  Task<std::unique_ptr<guest_client::GuestCall>> call(SandboxId id);
  Task<> limit_cpus(SandboxId id, int64_t count) const;

  // Kills the machine without asking the guest, and fsyncs the sandbox's disk, which is kept.
  // Deletes the files that only a running machine needs.
  Task<> stop(SandboxId id);
  // Kills the machine, and deletes the sandbox's folder.
  Task<> destroy(SandboxId id);
  // Stops watching the machines, which keep running. Removes the parent cgroup if no cgroup is left
  // in it.
  Task<> detach();

 private:
  Task<> end_machine(SandboxId id, Task<> meanwhile);
  Task<> watch(SandboxId id, std::shared_ptr<Machine> machine);

  const Settings& settings_;
  runtime::Cgroup cgroup_;
  std::map<SandboxId, std::shared_ptr<Machine>> machines_;
  std::function<void(const SandboxId&)> on_loss_;
  NetworkHooks network_;
  TaskGroup watchers_;
};

}  // namespace space::node
