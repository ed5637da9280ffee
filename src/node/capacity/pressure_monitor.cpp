#include "node/capacity/pressure_monitor.hpp"

#include "base/ballast.hpp"
#include "base/log.hpp"
#include "node/storage/ext4.hpp"

namespace space::node {
namespace {

Fd take_guard_lock(const fs::path& data_dir) {
  Fd lock = PressureGuard::open_lock(data_dir);
  lock_exclusively(lock, "taking over from the watchdog", 60s);
  return lock;
}

}  // namespace

PressureMonitor::PressureMonitor(NodeCore& core, const Watchdog& watchdog)
    : core_(core),
      watchdog_(watchdog),
      lock_(take_guard_lock(core.settings.data_dir)),
      guard_(
          core.settings.data_dir, core.cgroup, core.memory,
          {.is_exempt = [this](const SandboxId& id, Shortage shortage,
                               bool is_critical) { return is_exempt(id, shortage, is_critical); },
           .may_thaw = [&watchdog] { return watchdog.lease_left() > 0s; }}) {
  check();
}

Task<> PressureMonitor::run() { return both(check_periodically(), run_housekeeping()); }

Duration PressureMonitor::check() {
  const Duration wait = guard_.check();
  update_machines();
  checked_.notify_all();
  return wait;
}

Task<> PressureMonitor::until_short_of_memory() {
  return checked_.until([this] { return guard_.is_short_of(Shortage::memory); });
}

Hold PressureMonitor::exempt_from_memory_holds(const SandboxId& id) {
  return exempt(memory_exemptions_, id);
}

Task<bool> PressureMonitor::flush_before_stop(SandboxId id) {
  const Hold for_memory = exempt(memory_exemptions_, id);
  const Hold for_disk = exempt(disk_exemptions_, id);
  // Ask the cgroup and not the guard, because the sandbox may also be frozen for a lost lease.
  const auto is_frozen = [&] { return core_.cgroup.child(id.str()).is_frozen(); };
  if (!is_frozen()) co_await core_.pauser.flush(id);
  co_return !is_frozen();
}

Hold PressureMonitor::exempt(InUse<SandboxId>& exemptions, const SandboxId& id) {
  Hold exemption = exemptions.hold(id);
  if (guard_.held().contains(id)) {
    guard_.reconsider();
    update_machines();
  }
  return exemption;
}

bool PressureMonitor::is_exempt(const SandboxId& id, Shortage shortage, bool is_critical) const {
  const auto found = core_.table.machines().find(id);
  if (found == core_.table.machines().end()) return true;
  const Machine& machine = *found->second;
  // A freeze would make a boot fail, and a pool's machine is not in use. A guest that is already
  // stopped (`is_frozen`: for a pause, a snapshot or a lost lease) consumes nothing, and its engine
  // must be able to run to save it.
  if (!machine.has_started() || machine.role() != MachineRole::in_use || machine.is_frozen())
    return true;
  return shortage == Shortage::memory ? memory_exemptions_.is_held(id)
                                      : disk_exemptions_.is_held(id) && !is_critical;
}

void PressureMonitor::update_machines() {
  for (const auto& [id, machine] : core_.table.machines()) {
    const auto found = guard_.held().find(id);
    const auto reason = found == guard_.held().end() ? std::nullopt : std::optional{found->second};
    if (reason && reason != machine->health().held_for)
      log::warn(id, " is held, since the node is short of ", name_of(*reason));
    machine->set_held_for(reason);
    machine->interrupt_calls_if_held_long(core_.settings.agent_timeout);
  }
}

Task<> PressureMonitor::check_periodically() {
  for (;;) {
    Duration wait = 1s;
    try {
      wait = check();
    } catch (const std::exception& error) {
      log::warn("cannot check the node's memory and disk space: ", error.what());
    }
    co_await sleep_for(wait);
  }
}

// Periodically restarts the watchdog if it has died, refills the ballast file that reserves disk
// space, and checks the sandboxes' disks for ext4 errors.
Task<> PressureMonitor::run_housekeeping() {
  constexpr Duration kInterval = 5s;
  for (;;) {
    // Copy the map, because machines start and end while another thread reads the disks.
    auto machines = core_.table.machines();
    try {
      std::vector<SandboxId> damaged;
      co_await offload([&] {
        if (!watchdog_.is_running()) watchdog_.start();
        refill_ballast(core_.settings.data_dir);
        for (const auto& [id, machine] : machines) {
          if (has_recorded_errors(core_.table.disk_of(id))) damaged.push_back(id);
        }
      });
      for (const SandboxId& id : damaged) machines.at(id)->note_disk_errors();
    } catch (const Error& error) {
      log::warn("cannot look after the node: ", error.what());
    }
    // Drop the copies before sleeping: a Machine keeps its memory reservation until it is
    // destroyed.
    machines.clear();
    co_await sleep_for(kInterval);
  }
}

}  // namespace space::node
