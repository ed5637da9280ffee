#include "node/machines/worker.hpp"

#include <thread>

#include "base/fault.hpp"
#include "base/free_space.hpp"
#include "base/json_file.hpp"
#include "base/log.hpp"
#include "base/sparse.hpp"
#include "runtime/host/mounts.hpp"

namespace space::node {

Worker::Worker(const Executor& executor, Settings settings)
    : settings_(std::move(settings)),
      cgroup_(runtime::Cgroup::for_server(settings_.data_dir, settings_.detaches_cgroups)),
      pins_(settings_.data_dir / "pins"),
      memory_(cgroup_, settings_.capacity.memory_mib),
      admission_(
          {memory_.total_mib(), settings_.capacity.overcommit, settings_.capacity.wait_limit},
          // More at once would only make each slower, until some ran out of time.
          size_t{2} * std::max(std::thread::hardware_concurrency(), 1U),
          [this] { return memory_.free_mib(); }),
      watchers_(executor) {
  make_folder(settings_.data_dir / "sandboxes", 0700);
  make_folder(settings_.data_dir / "cache", 0700);
  watchers_.spawn("making links", netns_pool_.run());
  watchers_.spawn("admitting", admission_.run());
  for (const SandboxId& id : residents()) {
    const SandboxDir dir = dir_of(id);
    try {
      if (auto machine = Machine::adopt(dir)) {
        const Size size =
            load_json_file<MachineConfig>(dir.origin()).value_or(MachineConfig{}).size;
        machine->keep_memory_share(admission_.occupy(size.memory_mib));
        machines_[id] = machine;
        watchers_.spawn("watching " + id.str(), watch(id, machine));
        continue;
      }
      dir.cgroup.destroy();
    } catch (const Error& error) {
      log::warn("cannot take over ", id, ": ", error.what());  // The others must not suffer for it.
    }
  }
}

SandboxDir Worker::dir_of(const SandboxId& id) const {
  return {settings_.data_dir / "sandboxes" / id.str(), cgroup_.child(id.str())};
}

std::set<SandboxId> Worker::residents() const {
  std::vector<std::string> names = cgroup_.children();
  for (const auto& entry : fs::directory_iterator{settings_.data_dir / "sandboxes"}) {
    names.push_back(entry.path().filename());
  }
  std::set<SandboxId> ids;
  for (const std::string& name : names) {
    if (SandboxId::is_valid(name)) ids.insert(SandboxId::parse(name));
  }
  return ids;
}

Task<std::optional<MachineConfig>> Worker::config_of(SandboxId id) const {
  return offload([dir = dir_of(id)] { return load_json_file<MachineConfig>(dir.origin()); });
}

Task<> Worker::unpack(SandboxId id, SnapshotFolder snapshot) {
  co_await destroy(id);
  const auto copy = [&] {
    snapshot.verify_disk();
    snapshot.unpack_disk(dir_of(id));
  };
  co_await on_failure(offload(copy), destroy(id));
}

Task<> Worker::give_disk(SandboxId id, fs::path file) {
  co_await destroy(id);
  co_await offload([&] {
    make_folder(dir_of(id).folder, 0700);
    clone_file(file, disk_of(id));
  });
}

Task<> Worker::watch(SandboxId id, std::shared_ptr<Machine> machine) {
  co_await race(machine->run(),
                machine->memory_loan().recall([&] { return machine->is_frozen(); }));
  const auto found = machines_.find(id);
  if (found != machines_.end() && found->second == machine && on_loss_) on_loss_(id);
}

// For what is better done than not, but must not depend on an agent that may be silent.
template <class Request>
Task<protocol::Ok> Worker::tell(SandboxId id, Request request, const char* purpose) {
  try {
    const auto guest = co_await call(id);
    co_await guest->send(request);
    co_return co_await with_deadline(settings_.agent_limit, "it",
                                     guest->template expect<protocol::Ok>());
  } catch (const Error& error) {
    log::warn(id, " did not ", purpose, ": ", error.what());
  }
  co_return protocol::Ok{};
}

Task<> Worker::flush(SandboxId id) {
  co_await tell(std::move(id), protocol::Sync{}, "flush its disk");
}

Task<> Worker::freeze(runtime::Runtime& runtime, SandboxId id) {
  constexpr Duration kBriefCallLimit = 2s;
  const std::shared_ptr<Machine> frozen = machine(id);
  frozen->require_not_held();
  co_await finishes_within(kBriefCallLimit, frozen->until_brief_calls_end());
  // So that its disk is of use even without its memory, and its volumes even without it.
  const std::optional<MachineConfig> origin = co_await config_of(id);
  if (runtime.traits().is_vm() || (origin && !origin->drives.empty())) co_await flush(id);
  frozen->require_not_held();  // Its flush may have filled the node's disk.
  std::string obstacle;
  if (!frozen->health().is_unreachable)
    obstacle = (co_await tell(id, protocol::PrepareFreeze{}, "prepare for a freeze")).remark;
  // On the disk, because a paused sandbox may be saved by a later server.
  const fs::path note = dir_of(id).snapshot_obstacle();
  obstacle.empty() ? (void)fs::remove(note) : write_file(note, obstacle.substr(0, kKiB));
  frozen->end_calls(guest_client::CallGroup::Cut::frozen);
  co_await runtime.pause(frozen->pid());
}

Task<> Worker::thaw(runtime::Runtime& runtime, SandboxId id) {
  const std::shared_ptr<Machine> thawed = machine(id);
  thawed->require_not_held();
  const bool was_silent = thawed->health().is_unreachable;
  thawed->reopen();
  co_await runtime.resume(thawed->pid());
  if (!was_silent)
    co_await tell(id, protocol::SetClock{now().time_since_epoch().count()}, "set its clock");
}

// As a start does, so that saves at the same time cannot take the node past its memory together.
Task<Admission::Ticket> Worker::reserve_to_save(int64_t mib) {
  constexpr Duration kWaitLimit = 60s;  // The sandbox is frozen meanwhile.
  std::optional<Admission::Ticket> ticket;
  // While the node is short, it is waiting for a save like this one to free memory.
  if (mib < memory_.total_mib() && memory_.free_mib() > 0) {
    const Admission::Request need{.start_mib = mib};
    co_await finishes_within(kWaitLimit, store_result(admission_.enter(need), ticket));
  }
  if (ticket) co_return std::move(*ticket);
  throw Error(
      Code::no_capacity, "saving the deleted files that the sandbox still has open needs ", mib,
      " MiB of memory, which the node does not have free: end the processes that hold them, "
      "which `ls -l /proc/*/fd | grep deleted` shows");
}

Task<Draft> Worker::save(runtime::Runtime& runtime, SandboxId id, fs::path folder) {
  const std::shared_ptr<Machine> saved = machine(id);
  const SandboxDir dir = dir_of(id);
  saved->require_not_held();
  int64_t extra_bytes = 0;
  Draft draft = co_await offload([&] {
    if (const std::string why = read_file_or_empty(dir.snapshot_obstacle()); !why.empty())
      throw Error(Code::failed_precondition, why).with("reason", "snapshot_impossible");
    extra_bytes = runtime.memory_to_save(saved->pid());
    return Draft{folder, dir, runtime.traits(), saved->secret()};
  });
  Admission::Ticket reservation;
  if (extra_bytes > MemoryLoan::kNegligibleBytes) {
    reservation = co_await reserve_to_save(extra_bytes / kMiB);
    co_await saved->memory_loan().extend(extra_bytes);
  }
  {
    // Firecracker writes out all of its guest's memory, and the others only what is in use.
    const FreeSpaceClaim claim{folder, runtime.traits().saves_diffs
                                           ? draft.origin().size.memory_mib * kMiB
                                           : dir.cgroup.working_set_bytes() + extra_bytes};
    co_await runtime.save(saved->pid(), draft.kind(), folder);
  }
  fault_point("snapshot.saved");
  co_await offload([&] { draft.copy_disk(); });
  co_return draft;
}

Task<> Worker::limit_cpus(SandboxId id, int64_t count) const {
  return offload([dir = dir_of(id), count] { dir.cgroup.limit_cpus(count); });
}

Task<> Worker::end_machine(SandboxId id, Task<> meanwhile) {
  const SandboxDir dir = dir_of(id);
  if (const auto found = machines_.find(id); found != machines_.end())
    found->second->end_calls(guest_client::CallGroup::Cut::stopped);
  if (machines_.contains(id) && network_.disconnect) co_await network_.disconnect(id);
  co_await both(offload([&] { dir.cgroup.destroy(); }), std::move(meanwhile));
  if (const auto entry = machines_.extract(id)) co_await entry.mapped()->collect();
}

Task<> Worker::stop(SandboxId id) {
  co_await end_machine(id, yield());
  co_await offload([dir = dir_of(id)] {
    if (!fs::exists(dir.disk())) return;
    runtime::open_released_disk(dir.disk());
    for (const fs::path& file : std::vector<fs::path>{fs::directory_iterator{dir.folder}, {}}) {
      if (std::ranges::count(dir.lasting_files(), file) == 0) fs::remove(file);
    }
    dir.sync_lasting_files();
  });
}

Task<> Worker::destroy(SandboxId id) {
  // The engine holds its files open, so their blocks are freed as it goes, off this path.
  co_await end_machine(id, offload([dir = dir_of(id)] { fs::remove_all(dir.folder); }));
  fault_point("machine.ended");
}

std::shared_ptr<Machine> Worker::machine(const SandboxId& id) const {
  const auto found = machines_.find(id);
  if (found == machines_.end()) throw Error(Code::unavailable, "the sandbox has stopped");
  return found->second;
}

Task<std::unique_ptr<guest_client::GuestCall>> Worker::call(SandboxId id) {
  const std::shared_ptr<Machine> called = machine(id);
  co_return co_await called->call(settings_.agent_limit);
}

Task<Stats> Worker::stats(SandboxId id) const {
  const std::shared_ptr<Machine> measured = machine(id);
  co_return co_await offload([&] { return measured->stats(); });
}

MachineHealth Worker::health(const SandboxId& id) const {
  const auto found = machines_.find(id);
  return found == machines_.end() ? MachineHealth{} : found->second->health();
}

bool Worker::is_running(const SandboxId& id) const {
  const auto found = machines_.find(id);
  return found != machines_.end() && !found->second->has_ended();
}

std::string Worker::explain_loss(const SandboxId& id) {
  const auto found = machines_.find(id);
  if (found != machines_.end()) return found->second->describe_exit();
  return "the engine ended while no server was running, or the host restarted";
}

Task<> Worker::detach() {
  co_await watchers_.stop();
  machines_.clear();
  if (cgroup_.children().empty()) cgroup_.destroy();
}

}  // namespace space::node
