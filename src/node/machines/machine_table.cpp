#include "node/machines/machine_table.hpp"

#include "base/fault.hpp"
#include "base/log.hpp"
#include "node/storage/baseline.hpp"
#include "runtime/host/mounts.hpp"

namespace space::node {

MachineTable::MachineTable(const Executor& executor, const Settings& settings,
                           runtime::Cgroup cgroup, Admission& admission)
    : settings_(settings), cgroup_(std::move(cgroup)), watchers_(executor) {
  make_folder(settings_.data_dir / "sandboxes", 0700);
  for (const SandboxId& id : residents()) {
    const SandboxDir dir = dir_of(id);
    try {
      if (auto machine = Machine::adopt(dir)) {
        machine->keep_memory_share(admission.occupy(dir.load_config().size.memory_mib));
        add(id, machine);
        start_watching(id, machine);
        continue;
      }
      dir.cgroup.destroy();
    } catch (const Error& error) {
      // One broken sandbox must not stop the server from starting and adopting the others.
      log::warn("cannot take over ", id, ": ", error.what());
    }
  }
}

void MachineTable::start_watching(const SandboxId& id, std::shared_ptr<Machine> machine) {
  watchers_.spawn("watching " + id.str(), watch(id, std::move(machine)));
}

SandboxDir MachineTable::dir_of(const SandboxId& id) const {
  return SandboxDir::of(settings_.data_dir, cgroup_, id.str());
}

std::set<SandboxId> MachineTable::residents() const {
  std::vector<std::string> names = cgroup_.children();
  for (const fs::path& folder : list_folder(settings_.data_dir, "sandboxes"))
    names.push_back(folder.filename());
  std::set<SandboxId> ids;
  for (const std::string& name : names) {
    if (SandboxId::is_valid(name)) ids.insert(SandboxId::parse(name));
  }
  return ids;
}

Task<MachineConfig> MachineTable::config_of(SandboxId id) const {
  return offload([dir = dir_of(id)] { return dir.load_config(); });
}

Task<> MachineTable::watch(SandboxId id, std::shared_ptr<Machine> machine) {
  co_await race(machine->run(),
                machine->memory_loan().recall([&] { return machine->is_frozen(); }));
  const auto found = machines_.find(id);
  if (found != machines_.end() && found->second == machine && on_loss_) on_loss_(id);
}

Task<> MachineTable::limit_cpus(SandboxId id, int64_t count) const {
  return offload([dir = dir_of(id), count] { dir.cgroup.limit_cpus(count); });
}

Task<> MachineTable::end_machine(SandboxId id, Task<> meanwhile) {
  const SandboxDir dir = dir_of(id);
  if (const auto found = machines_.find(id); found != machines_.end())
    found->second->end_calls(guest_client::CallGroup::Cut::stopped);
  if (machines_.contains(id) && network_.disconnect) co_await network_.disconnect(id);
  co_await both(offload([&] { dir.cgroup.destroy(); }), std::move(meanwhile));
  if (const auto entry = machines_.extract(id)) co_await entry.mapped()->collect();
}

Task<> MachineTable::stop(SandboxId id) {
  co_await end_machine(id, yield());
  co_await offload([dir = dir_of(id)] {
    if (!fs::exists(dir.disk())) return;
    runtime::open_released_disk(dir.disk());
    for (const fs::path& file : std::vector<fs::path>{fs::directory_iterator{dir.folder}, {}}) {
      if (std::ranges::count(dir.persistent_files(), file) == 0 &&
          !Baseline{dir}.outlives_machine(file))
        fs::remove(file);
    }
    dir.sync_persistent_files();
  });
}

Task<> MachineTable::destroy(SandboxId id) {
  // Delete the folder while the engine is being killed. The engine still has the files open, so the
  // slow freeing of their blocks happens as it exits, and not in the unlink calls.
  co_await end_machine(id, offload([dir = dir_of(id)] { fs::remove_all(dir.folder); }));
  fault_point("machine.ended");
}

std::shared_ptr<Machine> MachineTable::machine(const SandboxId& id) const {
  const auto found = machines_.find(id);
  if (found == machines_.end()) throw Error(Code::unavailable, "the sandbox has stopped");
  return found->second;
}

Task<std::unique_ptr<guest_client::GuestCall>> MachineTable::call(SandboxId id) {
  const std::shared_ptr<Machine> called = machine(id);
  co_return co_await called->call(settings_.agent_timeout);
}

Task<Stats> MachineTable::stats(SandboxId id) const {
  const std::shared_ptr<Machine> measured = machine(id);
  Stats stats = co_await offload([&] { return measured->stats(); });
  stats.process_limit = settings_.ceilings.process_limit(stats.size.value_or(Size{}));
  co_return stats;
}

MachineHealth MachineTable::health(const SandboxId& id) const {
  const auto found = machines_.find(id);
  return found == machines_.end() ? MachineHealth{} : found->second->health();
}

bool MachineTable::is_running(const SandboxId& id) const {
  const auto found = machines_.find(id);
  return found != machines_.end() && !found->second->has_ended();
}

std::string MachineTable::explain_loss(const SandboxId& id) {
  const auto found = machines_.find(id);
  if (found != machines_.end()) return found->second->describe_exit();
  return "the engine ended while no server was running, or the host restarted";
}

Task<> MachineTable::detach() {
  co_await watchers_.stop();
  machines_.clear();
  if (cgroup_.children().empty()) cgroup_.destroy();
}

}  // namespace space::node
