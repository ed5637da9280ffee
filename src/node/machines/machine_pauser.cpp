#include "node/machines/machine_pauser.hpp"

#include "base/fault.hpp"
#include "base/free_space.hpp"
#include "base/log.hpp"
#include "node/machines/containers.hpp"

namespace space::node {

// Sends the agent a request that is useful but not essential. The agent may be unresponsive, so a
// failure or a timeout is only logged.
template <class Request>
Task<protocol::Ok> MachinePauser::send_best_effort(SandboxId id, Request request,
                                                   const char* purpose) {
  try {
    const auto guest = co_await table_.call(id);
    co_await guest->send(request);
    co_return co_await with_deadline(table_.settings().agent_timeout, "it",
                                     guest->template expect<protocol::Ok>());
  } catch (const Error& error) {
    log::warn(id, " did not ", purpose, ": ", error.what());
  }
  co_return protocol::Ok{};
}

Task<> MachinePauser::flush(SandboxId id) {
  co_await send_best_effort(std::move(id), protocol::Sync{}, "flush its disk");
}

Task<> MachinePauser::freeze(runtime::Runtime& runtime, SandboxId id) {
  constexpr Duration kBriefCallTimeout = 2s;
  const std::shared_ptr<Machine> frozen = table_.machine(id);
  frozen->require_not_held();
  co_await finishes_within(kBriefCallTimeout, frozen->until_brief_calls_end());
  // Flush, so that the disk is usable without the saved memory, and the volumes are usable without
  // this sandbox. Doing it before the pause keeps the pause short, however much has been written.
  const MachineConfig origin = co_await table_.config_of(id);
  if (runtime.traits().is_vm() || !origin.drives.empty()) co_await flush(id);
  co_await runtime.write_back(frozen->pid());
  frozen->require_not_held();  // The flush may have filled the node's disk, and caused a hold.
  std::string obstacle;
  if (!frozen->health().is_unreachable)
    obstacle =
        (co_await send_best_effort(id, protocol::PrepareFreeze{}, "prepare for a freeze")).remark;
  // The reason why a snapshot is impossible goes in a file, because a later server may be the one
  // that saves this paused sandbox.
  const fs::path note = table_.dir_of(id).snapshot_obstacle();
  if (obstacle.empty()) {
    fs::remove(note);
  } else {
    write_file(note, obstacle.substr(0, kKiB));
  }
  frozen->end_calls(guest_client::CallGroup::Cut::frozen);
  co_await runtime.pause(frozen->pid());
}

Task<> MachinePauser::thaw(runtime::Runtime& runtime, SandboxId id) {
  const std::shared_ptr<Machine> thawed = table_.machine(id);
  thawed->require_not_held();
  const bool was_silent = thawed->health().is_unreachable;
  thawed->reopen();
  co_await runtime.resume(thawed->pid());
  if (!was_silent)
    co_await send_best_effort(id, protocol::SetClock{now().time_since_epoch().count()},
                              "set its clock");
}

// Reserves the extra memory for a save through the admission queue, as a start does, so that
// concurrent saves cannot together exceed the node's memory.
Task<Admission::Ticket> MachinePauser::reserve_to_save(int64_t mib) {
  constexpr Duration kAdmissionTimeout = 60s;  // Short, because the sandbox is frozen meanwhile.
  std::optional<Admission::Ticket> ticket;
  // Do not wait if the node has no free memory: the node is then itself waiting for a save like
  // this one to free some.
  if (mib < memory_.total_mib() && memory_.free_mib() > 0) {
    const Admission::Request needed{.start_mib = mib};
    co_await finishes_within(kAdmissionTimeout, store_result(admission_.enter(needed), ticket));
  }
  if (ticket) co_return std::move(*ticket);
  throw Error(
      Code::no_capacity, "saving the deleted files that the sandbox still has open needs ", mib,
      " MiB of memory, which the node does not have free: end the processes that hold them, "
      "which `ls -l /proc/*/fd | grep deleted` shows");
}

Task<SnapshotWriter> MachinePauser::save(runtime::Runtime& runtime, SandboxId id, fs::path folder) {
  const std::shared_ptr<Machine> saved = table_.machine(id);
  const SandboxDir dir = table_.dir_of(id);
  saved->require_not_held();
  if (fs::exists(dir.snapshot_obstacle()) &&
      (co_await table_.config_of(id)).image.runs_containers()) {
    // The obstacle is most likely the containers' networks. This is not part of `freeze`, because a
    // pause leaves containers as they are.
    co_await thaw(runtime, id);
    co_await finally(stop_containers(table_, id), freeze(runtime, id));
  }
  int64_t extra_bytes = 0;
  SnapshotWriter writer = co_await offload([&] {
    if (const std::string why = read_file_or_empty(dir.snapshot_obstacle()); !why.empty())
      throw Error(Code::failed_precondition, why).with("reason", "snapshot_impossible");
    extra_bytes = runtime.memory_to_save(saved->pid());
    return SnapshotWriter{folder, dir, runtime.traits(), saved->secret()};
  });
  Admission::Ticket reservation;
  if (extra_bytes > MemoryLoan::kNegligibleBytes) {
    reservation = co_await reserve_to_save(extra_bytes / kMiB);
    co_await saved->memory_loan().extend(extra_bytes);
  }
  {
    // Reserve disk space. Firecracker may write all of its guest's memory, and the other engines
    // write only what is in use.
    const FreeSpaceClaim claim{folder, runtime.traits().saves_diffs
                                           ? writer.origin().size.memory_mib * kMiB
                                           : dir.cgroup.working_set_bytes() + extra_bytes};
    co_await runtime.save(saved->pid(), writer.kind(), folder);
  }
  fault_point("snapshot.saved");
  co_await offload([&] { writer.clone_disk(); });
  co_return writer;
}

}  // namespace space::node
